{{- if and .Values.servers.enabled (dig "enabled" true .Values.migrations) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fleetflame.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    # Argo CD would run Helm's hook before anything else of the application exists, its Secret included.
    argocd.argoproj.io/hook: Sync
spec:
  backoffLimit: 3
  {{- with .Values.migrations.deadlineSeconds }}
  activeDeadlineSeconds: {{ int . }}
  {{- end }}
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
          args: [migrate{{ with .Values.migrations.citusShards }}, --distribute, --shards={{ int . }}{{ end }}]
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
