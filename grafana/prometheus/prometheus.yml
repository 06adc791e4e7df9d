global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels:
    docs_url: docs  # Where your team reads twtick's docs folder. Runbook links start with it.

rule_files: [alerts.yml]

scrape_configs:
  - job_name: twtick
    static_configs:
      - targets: [bars:9464, ingest:9464, backfill:9464, gateway:9464, feeds:9464]
