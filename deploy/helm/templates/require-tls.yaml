{{- $hasTls := .Values.tls.secretName }}
{{- if not .Values.servers.enabled }}
{{- /* A daemon that reports elsewhere needs no certificate of its own. */}}
{{- range .Values.daemon.env }}
{{- $isOn := regexMatch "^(?i)\\s*(1|true|yes|y|on|enabled?)\\s*$" (.value | default "") }}
{{- if or (eq .name "FLEETFLAME_TLS_CA") (and (eq .name "FLEETFLAME_TLS") $isOn) }}{{ $hasTls = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not (or $hasTls .Values.tls.plainText) }}
{{- fail "Tokens would travel unencrypted. Set tls.secretName to a certificate's Secret, as docs/deploy.md shows, or tls.plainText=true if a mesh encrypts them or you accept that." }}
{{- end }}
