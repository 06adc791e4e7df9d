# Time starts on a Thursday, at 08:00 in Taipei.
rule_files: [alerts.yml]
evaluation_interval: 15m

tests:
  - name: With every process gone, the weekday hours decide
    interval: 15m
    external_labels: {docs_url: docs}
    alert_rule_test:
      - {alertname: ServiceMissing, eval_time: 30m}  # 08:30
      - alertname: ServiceMissing
        eval_time: 1h  # 09:00
        exp_alerts: &no_bars
          - exp_labels: {severity: critical, role: bars}
            exp_annotations:
              summary: No bars process is answering.
              runbook_url: docs/runbook.md#servicemissing
      - {alertname: ServiceMissing, eval_time: 5h45m}  # 13:45
      - {alertname: ServiceMissing, eval_time: 18h, exp_alerts: *no_bars}  # Friday 02:00
      - {alertname: ServiceMissing, eval_time: 21h}  # Friday 05:00
      - {alertname: ServiceMissing, eval_time: 42h, exp_alerts: *no_bars}  # Saturday 02:00
      - {alertname: ServiceMissing, eval_time: 50h}  # Saturday 10:00
      - {alertname: ServiceMissing, eval_time: 90h}  # Monday 02:00
