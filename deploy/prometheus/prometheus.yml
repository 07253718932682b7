rule_files: [alerts.yml]

scrape_configs:
  - job_name: wecom-edge
    scrape_interval: 30s
    authorization:
      # A file that holds a token with the role "monitor".
      credentials_file: wecom-edge.token
    static_configs:
      - targets: ["127.0.0.1:9090"]
