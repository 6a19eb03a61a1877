{{- $tls := .Values.tls.secretName }}
{{- $secrets := .Values.secrets }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tls) }}
{{- $volumes := .Values.servers.volumes }}
{{- $mounts := .Values.servers.volumeMounts }}
{{- if $tls }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" $tls)) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/fleetflame/tls" "readOnly" true) }}
{{- end }}
{{- range $role := include "fleetflame.roles" . | fromJsonArray }}
{{- $own := index $.Values $role }}
{{- $component := list $ $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetflame.metadata" $component | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "fleetflame.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetflame.selector" $component | nindent 8 }}
      annotations: {{ toJson $.Values.servers.podAnnotations }}
    spec:
      {{- include "fleetflame.serverPod" $ | nindent 6 }}
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fleetflame.selector" $component | nindent 14 }}
      containers:
        - name: {{ $role }}
          {{- include "fleetflame.image" $ | nindent 10 }}
          args: [{{ $role }}]
          env:
            {{- include "fleetflame.default" (list $ "FLEETFLAME_HOST" "0.0.0.0") | nindent 12 }}
            {{- if $.Values.ingress.enabled }}
            {{- include "fleetflame.default" (list $ "FLEETFLAME_PUBLIC_URL" (include "fleetflame.publicUrl" $)) | nindent 12 }}
            {{- end }}
            {{- include "fleetflame.secret" (list "DATABASE_URL" $secrets.databaseUrl) | nindent 12 }}
            {{- include "fleetflame.secret" (list "FLEETFLAME_ADMIN_TOKEN" $secrets.adminToken) | nindent 12 }}
            {{- include "fleetflame.secret" (list "FLEETFLAME_INGEST_TOKEN" $secrets.ingestToken) | nindent 12 }}
            {{- include "fleetflame.secret" (list "FLEETFLAME_READ_TOKEN" $secrets.readToken) | nindent 12 }}
            {{- if eq $role "worker" }}
            {{- include "fleetflame.secret" (list "REDIS_URL" (merge (dict "optional" true) $secrets.redisUrl)) | nindent 12 }}
            {{- end }}
            {{- if $tls }}
            - { name: FLEETFLAME_TLS_CERT, value: /etc/fleetflame/tls/tls.crt }
            - { name: FLEETFLAME_TLS_KEY, value: /etc/fleetflame/tls/tls.key }
            {{- end }}
            {{- range $.Values.servers.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 4040 }
            {{- if eq $role "ingest" }}
            - { name: grpc, containerPort: 4041 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
          lifecycle:
            # So that the Service stops sending callers before the process stops listening.
            preStop:
              exec: { command: [sleep, "5"] }
          resources: {{ toJson $own.resources }}
          securityContext: {{ toJson $.Values.servers.securityContext }}
          volumeMounts: {{ toJson $mounts }}
      volumes: {{ toJson $volumes }}
{{- end }}
