# Scrapes Sluice and loads its alerts. List every node: each reports only its own counts.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts take one job for one cluster, and find it by a name that starts with sluice.
  - job_name: sluice
    static_configs:
      - targets: ["127.0.0.1:9379"]
    # If the server has a password:
    # authorization:
    #   credentials_file: /etc/prometheus/sluice-password
