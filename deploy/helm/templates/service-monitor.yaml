{{- if .Values.serviceMonitor.enabled }}
{{- range $role := include "fleetflame.roles" . | fromJsonArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fleetflame.metadata" (list $ $role) | nindent 2 }}
    {{- range $name, $value := $.Values.serviceMonitor.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "fleetflame.selector" (list $ $role) | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      authorization:
        credentials: {{ toJson $.Values.secrets.readToken }}
      {{- with $.Values.tls.secretName }}
      scheme: https
      tlsConfig:
        serverName: {{ include "fleetflame.name" $ }}-{{ $role }}.{{ $.Release.Namespace }}.svc
        {{- if $.Values.tls.caKey }}
        ca:
          secret: { name: {{ quote . }}, key: {{ quote $.Values.tls.caKey }} }
        {{- end }}
      {{- end }}
{{- end }}
{{- end }}
