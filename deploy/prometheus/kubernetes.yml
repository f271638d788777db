# Scrapes every pod of the memleak DaemonSet. It adds no `pod` or `container` label, since memleak
# uses those for the processes that it watches.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: memleak
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [memleak]
    relabel_configs:
      - source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
        regex: memleak;http
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
