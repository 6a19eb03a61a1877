apiVersion: 1
providers:
  - name: Fleetflame
    type: file
    options:
      path: /etc/grafana/fleetflame-dashboards
