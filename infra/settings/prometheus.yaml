global:
  scrape_interval: 15s

scrape_configs:
  - job_name: recfunnel
    authorization:
      credentials_file: /run/secrets/api-key
    # Each replica counts for itself, and this name has an address for each.
    dns_sd_configs:
      - names: [replicas]
        type: A
        port: 3000
