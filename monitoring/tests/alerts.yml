# For `promtool test rules`. Samples are 30 seconds apart.
rule_files: [../alerts.yml]
evaluation_interval: 30s

tests:
  - name: a filter that stays unusable fires, one that is soon sealed does not
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_unfiltered_total{guard="a:*"}', values: 0+10x40 400x40 }
      - { series: 'cacheguard_guard_unfiltered_total{guard="b:*"}', values: 0+10x4 40x76 }
    alert_rule_test:
      - { alertname: CacheguardFilterUnusable, eval_time: 9m, exp_alerts: [] }
      - alertname: CacheguardFilterUnusable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "a:*" }
            exp_annotations:
              summary: "a:* has no usable filter, so made-up ids reach the database."
              action: CACHE.EXPLAIN one of its keys, then rebuild and seal the filter.
      - { alertname: CacheguardFilterUnusable, eval_time: 30m, exp_alerts: [] }

  - name: a filter that stays open or missing fires without any read, a sealed one does not
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_filter_open{guard="a:*"}', values: 0x10 1x20 0x10 }
      - { series: 'cacheguard_guard_filter_missing{guard="a:*"}', values: 1x10 0x31 }
      - { series: 'cacheguard_guard_filter_open{guard="b:*"}', values: 1x4 0x37 }
      - { series: 'cacheguard_guard_filter_missing{guard="b:*"}', values: 0x42 }
    alert_rule_test:
      - { alertname: CacheguardFilterUnusable, eval_time: 9m, exp_alerts: [] }
      - alertname: CacheguardFilterUnusable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "a:*" }
            exp_annotations:
              summary: "a:* has no usable filter, so made-up ids reach the database."
              action: CACHE.EXPLAIN one of its keys, then rebuild and seal the filter.
      - { alertname: CacheguardFilterUnusable, eval_time: 18m, exp_alerts: [] }

  - name: a filter that stays suspect fires, but not on a replica or if it is soon rebuilt
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_filter_suspect{instance="p",guard="a:*"}', values: 1x140 0x20 }
      - { series: 'cacheguard_guard_filter_suspect{instance="p",guard="b:*"}', values: 1x60 0x100 }
      - { series: 'cacheguard_guard_filter_suspect{instance="r",guard="a:*"}', values: 1x160 }
      - { series: 'redis_instance_info{instance="p",role="master"}', values: 1x160 }
      - { series: 'redis_instance_info{instance="r",role="slave"}', values: 1x160 }
    alert_rule_test:
      - { alertname: CacheguardFilterSuspect, eval_time: 59m, exp_alerts: [] }
      - alertname: CacheguardFilterSuspect
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, instance: p, guard: "a:*" }
            exp_annotations:
              summary: "The filter of a:* may lack rows, so the database keeps being asked."
              action: Rebuild the filter.
      - { alertname: CacheguardFilterSuspect, eval_time: 75m, exp_alerts: [] }

  - name: one healed row fires, a restart does not
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_healed_total{guard="a:*"}', values: 0x10 1x70 }
      - { series: 'cacheguard_guard_healed_total{guard="b:*"}', values: 7x10 0x70 }
    alert_rule_test:
      - { alertname: CacheguardRowsHealed, eval_time: 4m, exp_alerts: [] }
      - alertname: CacheguardRowsHealed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "a:*" }
            exp_annotations:
              summary: "The filter of a:* lacked real rows, and may lack more."
              action: Rebuild the filter. Unless Redis has just restarted or failed over, look for a writer that skips CACHE.INVALIDATE.
      - { alertname: CacheguardRowsHealed, eval_time: 25m, exp_alerts: [] }

  - name: a guard's own limit fires, no limit or a short burst does not
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_loads_running{guard="a:*"}', values: 20 19 20 19 20 20 19 20 20 19 0x10 }
      - { series: 'cacheguard_guard_max_loads{guard="a:*"}', values: 20x20 }
      - { series: 'cacheguard_guard_loads_running{guard="unlimited:*"}', values: 500x20 }
      - { series: 'cacheguard_guard_max_loads{guard="unlimited:*"}', values: 0x20 }
      - { series: 'cacheguard_guard_loads_running{guard="burst:*"}', values: 0x5 20x2 0x12 }
      - { series: 'cacheguard_guard_max_loads{guard="burst:*"}', values: 20x20 }
    alert_rule_test:
      - { alertname: CacheguardLoadsAtLimit, eval_time: 1m, exp_alerts: [] }
      - alertname: CacheguardLoadsAtLimit
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "a:*" }
            exp_annotations:
              summary: "Loads of a:* are at MAXLOADS, so requests queue."
              action: If load times have risen, the database is slow. Raise MAXLOADS only if it has room.
      - { alertname: CacheguardLoadsAtLimit, eval_time: 7m, exp_alerts: [] }

  - name: the limit on all guards together fires
    interval: 30s
    input_series:
      - { series: 'cacheguard_loads_running', values: 100x10 10x10 }
      - { series: 'cacheguard_max_loads', values: 100x20 }
    alert_rule_test:
      - { alertname: CacheguardLoadsAtLimit, eval_time: 1m, exp_alerts: [] }
      - alertname: CacheguardLoadsAtLimit
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "*" }
            exp_annotations:
              summary: "Loads of * are at MAXLOADS, so requests queue."
              action: If load times have risen, the database is slow. Raise MAXLOADS only if it has room.
      - { alertname: CacheguardLoadsAtLimit, eval_time: 8m, exp_alerts: [] }

  - name: lasting limited replies fire, other replies do not
    interval: 30s
    input_series:
      - { series: 'cacheguard_guard_replies_total{guard="a:*",status="limited"}', values: 0+5x20 100x20 }
      - { series: 'cacheguard_guard_replies_total{guard="a:*",status="wait"}', values: 0+5x40 }
    alert_rule_test:
      - { alertname: CacheguardRequestsLimited, eval_time: 4m, exp_alerts: [] }
      - alertname: CacheguardRequestsLimited
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, guard: "a:*", status: limited }
            exp_annotations:
              summary: "A limit or a back-off keeps turning away requests for a:*."
              action: Look for failing loads, then at the guard's MAXLOADS, RATE and COOLDOWN.
      - { alertname: CacheguardRequestsLimited, eval_time: 15m, exp_alerts: [] }

  - name: a server without the module fires
    interval: 30s
    input_series:
      - { series: 'cacheguard_loaded', values: 1x4 0x8 1x4 }
    alert_rule_test:
      - { alertname: CacheguardNotLoaded, eval_time: 2m, exp_alerts: [] }
      - alertname: CacheguardNotLoaded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Redis is running without cacheguard."
              action: Check the loadmodule line of this node's configuration.
      - { alertname: CacheguardNotLoaded, eval_time: 8m, exp_alerts: [] }

  - name: a caught panic fires
    interval: 30s
    input_series:
      - { series: 'cacheguard_panics_total', values: 0x10 1x70 }
    alert_rule_test:
      - { alertname: CacheguardPanicked, eval_time: 4m, exp_alerts: [] }
      - alertname: CacheguardPanicked
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "cacheguard caught an internal error."
              action: Report it, with the lines from Redis's log.
      - { alertname: CacheguardPanicked, eval_time: 25m, exp_alerts: [] }
