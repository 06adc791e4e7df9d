apiVersion: 1
providers:
  - name: twtick
    folder: twtick
    type: file
    options:
      path: /etc/grafana/dashboards
