global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: redis
    static_configs:
      # One exporter for each Redis node, started with --script cacheguard.lua.
      - targets: ["127.0.0.1:9121"]
    # Turns redis_script_values{key="metric,status,guard"} into metric{status, guard}.
    metric_relabel_configs:
      - source_labels: [key]
        regex: &cacheguard_key (cacheguard_\w+),(\w*),(.*)
        target_label: __name__
        replacement: $1
      - { source_labels: [key], regex: *cacheguard_key, target_label: status, replacement: $2 }
      - { source_labels: [key], regex: *cacheguard_key, target_label: guard, replacement: $3 }
      - { source_labels: [key], regex: *cacheguard_key, target_label: key, replacement: "" }
