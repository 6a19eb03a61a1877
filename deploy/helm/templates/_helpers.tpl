{{/* Short enough for every suffix that the chart adds. */}}
{{- define "fleetflame.name" -}}
{{- ternary .Release.Name (printf "%s-fleetflame" .Release.Name) (contains "fleetflame" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "fleetflame.selector" -}}
app.kubernetes.io/name: fleetflame
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "fleetflame.metadata" -}}
{{- $root := first . -}}
name: {{ include "fleetflame.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "fleetflame.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}

{{- define "fleetflame.image" -}}
{{- $repository := required "Set image.repository: build the Dockerfile and push it to your registry, as docs/deploy.md shows." .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* Takes (list VARIABLE REFERENCE). */}}
{{- define "fleetflame.secret" -}}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {{ last . | toJson }}
{{- end -}}

{{/* Takes (list $ VARIABLE VALUE). It gives way to servers.env, since a server-side apply refuses a name given twice. */}}
{{- define "fleetflame.default" -}}
{{- $given := list -}}
{{- range (first .).Values.servers.env }}{{ $given = append $given .name }}{{ end -}}
{{- if not (has (index . 1) $given) -}}
- {{ dict "name" (index . 1) "value" (last .) | toJson }}
{{- end -}}
{{- end -}}

{{- define "fleetflame.publicUrl" -}}
http{{ if .Values.ingress.tlsSecretName }}s{{ end }}://{{ .Values.ingress.host }}
{{- end -}}

{{/* What the pods of the services and of migrations share. */}}
{{- define "fleetflame.serverPod" -}}
automountServiceAccountToken: false
# They would add variables that begin with FLEETFLAME_.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.servers.nodeSelector }}
tolerations: {{ toJson .Values.servers.tolerations }}
{{- end -}}

{{- define "fleetflame.ingestAddress" -}}
{{- if .Values.daemon.server -}}
{{- .Values.daemon.server -}}
{{- else if .Values.servers.enabled -}}
{{- include "fleetflame.name" . }}-ingest.{{ .Release.Namespace }}.svc:4041
{{- else -}}
{{- fail "Set daemon.server: with servers.enabled=false, the daemon has nowhere to deliver." -}}
{{- end -}}
{{- end -}}

{{- define "fleetflame.roles" -}}
{{- if .Values.servers.enabled }}["ingest", "query", "worker"]{{ else }}[]{{ end -}}
{{- end -}}
