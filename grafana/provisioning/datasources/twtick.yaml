# Grafana fills in the variables from its own environment.
apiVersion: 1
datasources:
  - name: twtick Prometheus
    uid: twtick-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 15s
  - name: twtick QuestDB
    uid: twtick-questdb
    type: questdb-questdb-datasource
    jsonData:
      server: $QUESTDB_PG_HOST
      port: 8812
      username: $QUESTDB_PG_USER
      tlsMode: disable
    secureJsonData:
      password: $QUESTDB_PG_PASSWORD
