{{- if .Values.servers.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fleetflame.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "fleetflame.selector" (list . "migrate") | nindent 8 }}
      annotations: {{ mergeOverwrite (dict) .Values.servers.podAnnotations .Values.migrations.podAnnotations | toJson }}
    spec:
      {{- include "fleetflame.serverPod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "fleetflame.image" . | nindent 10 }}
          args: [migrate]
          env:
            {{- include "fleetflame.secret" (list "DATABASE_URL" .Values.secrets.databaseUrl) | nindent 12 }}
            {{- range .Values.servers.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson .Values.migrations.resources }}
          securityContext: {{ toJson .Values.servers.securityContext }}
          volumeMounts: {{ toJson .Values.servers.volumeMounts }}
      volumes: {{ toJson .Values.servers.volumes }}
{{- end }}
