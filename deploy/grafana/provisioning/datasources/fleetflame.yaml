apiVersion: 1
datasources:
  - name: Fleetflame
    uid: fleetflame
    type: grafana-pyroscope-datasource
    access: proxy
    # The query service, as Grafana's server reaches it, and a read token. Grafana fills them in from its environment.
    url: $FLEETFLAME_URL
    basicAuth: true
    basicAuthUser: grafana
    secureJsonData:
      basicAuthPassword: $FLEETFLAME_TOKEN
    jsonData:
      minStep: 10s
