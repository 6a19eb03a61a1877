{{- $ingress := .Values.ingress }}
{{- if and $ingress.enabled .Values.servers.enabled }}
{{- $host := required "Set ingress.host, such as profiles.example.com." $ingress.host | quote }}
{{- if not (or $ingress.tlsSecretName $ingress.plainText) }}
{{- fail "The Ingress would take tokens unencrypted. Set ingress.tlsSecretName, or ingress.plainText=true if TLS ends in front of it or is not wanted." }}
{{- end }}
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
          {{- /* Query takes pushes too, but ingest is what scales with them. Some controllers refuse a dot in any other pathType. */}}
          {{- range list "/ingest" "/pyroscope/ingest" "/push.v1.PusherService/Push" "/v1development/profiles" }}
          - path: {{ . }}
            pathType: ImplementationSpecific
            backend:
              service:
                name: {{ include "fleetflame.name" $ }}-ingest
                port: { name: http }
          {{- end }}
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "fleetflame.name" . }}-query
                port: { name: http }
{{- end }}
