groups:
  - name: cacheguard
    rules:
      - alert: CacheguardFilterUnusable
        expr: |
          cacheguard_guard_filter_open + cacheguard_guard_filter_missing > 0
          or rate(cacheguard_guard_unfiltered_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.guard }} has no usable filter, so made-up ids reach the database."
          action: CACHE.EXPLAIN one of its keys, then rebuild and seal the filter.

      - alert: CacheguardFilterSuspect
        # On a replica, every filter that came with a full sync is suspect, and none is asked.
        expr: cacheguard_guard_filter_suspect > 0 unless on (instance) redis_instance_info{role="slave"}
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The filter of {{ $labels.guard }} may lack rows, so the database keeps being asked."
          action: Rebuild the filter.

      - alert: CacheguardRowsHealed
        expr: increase(cacheguard_guard_healed_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The filter of {{ $labels.guard }} lacked real rows, and may lack more."
          action: Rebuild the filter. Unless Redis has just restarted or failed over, look for a writer that skips CACHE.INVALIDATE.

      - alert: CacheguardLoadsAtLimit
        # Slots are freed and taken all the time, so a saturated guard seldom reads exactly full.
        expr: |
          avg_over_time(cacheguard_guard_loads_running{guard!="*"}[1m]) >= 0.9 * (cacheguard_guard_max_loads > 0)
          or label_replace(avg_over_time(cacheguard_loads_running[1m]) >= 0.9 * (cacheguard_max_loads > 0), "guard", "*", "", "")
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Loads of {{ $labels.guard }} are at MAXLOADS, so requests queue."
          action: If load times have risen, the database is slow. Raise MAXLOADS only if it has room.

      - alert: CacheguardRequestsLimited
        expr: rate(cacheguard_guard_replies_total{status="limited"}[1m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A limit or a back-off keeps turning away requests for {{ $labels.guard }}."
          action: Look for failing loads, then at the guard's MAXLOADS, RATE and COOLDOWN.

      - alert: CacheguardNotLoaded
        expr: cacheguard_loaded == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Redis is running without cacheguard.
          action: Check the loadmodule line of this node's configuration.

      - alert: CacheguardPanicked
        expr: increase(cacheguard_panics_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: cacheguard caught an internal error.
          action: Report it, with the lines from Redis's log.
