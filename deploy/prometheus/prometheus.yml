# Merge this into your Prometheus configuration, with alerts.yml beside it.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: memleak
    static_configs:
      - targets: ["127.0.0.1:19470"]
