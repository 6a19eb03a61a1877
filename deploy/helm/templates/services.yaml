{{- range $role := include "fleetflame.roles" . | fromJsonArray }}
{{- $service := (index $.Values $role).service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetflame.metadata" (list $ $role) | nindent 2 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "fleetflame.selector" (list $ $role) | nindent 4 }}
  ports:
    - { name: http, port: 4040, targetPort: http }
    {{- if eq $role "ingest" }}
    - { name: grpc, port: 4041, targetPort: grpc }
    {{- end }}
{{- end }}
