{{- /* A mesh goes by appProtocol, and else would take the ports' names to mean plain text. */}}
{{- $isPlain := empty .Values.tls.secretName }}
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
    - { name: http, port: 4040, targetPort: http, appProtocol: {{ ternary "http" "https" $isPlain }} }
    {{- if eq $role "ingest" }}
    - { name: grpc, port: 4041, targetPort: grpc, appProtocol: {{ ternary "grpc" "https" $isPlain }} }
    {{- end }}
{{- end }}
