apiVersion: 1
datasources:
  - name: Fleetflame
    uid: fleetflame
    type: grafana-pyroscope-datasource
    access: proxy
    # The query service, as Grafana's server reaches it. Grafana fills this in from its environment.
    url: $FLEETFLAME_URL
    jsonData:
      minStep: 10s
