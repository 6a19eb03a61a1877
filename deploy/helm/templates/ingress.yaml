{{- $ingress := .Values.ingress }}
{{- if and $ingress.enabled .Values.servers.enabled }}
{{- $host := required "Set ingress.host, such as profiles.example.com." $ingress.host | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "fleetflame.metadata" (list . "query") | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - { hosts: [{{ $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "fleetflame.name" . }}-query
                port: { name: http }
{{- end }}
