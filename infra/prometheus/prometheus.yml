global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: caravan
    authorization: {credentials_file: /keys/metrics}
    # Each name has an address for each replica.
    dns_sd_configs:
      - {names: [gateway, orchestrator, tools, conversations, billing], type: A, port: 8080, refresh_interval: 10s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: role}
