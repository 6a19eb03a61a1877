{{- define "fleetflame.daemonSecurity" -}}
runAsUser: 0
runAsGroup: 0
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
seccompProfile: { type: RuntimeDefault }
capabilities:
  drop: [ALL]
  add:
    # To look into other containers through /proc.
    - SYS_PTRACE
    # To collect from spools, which only their JVM's user may open.
    - DAC_OVERRIDE
    # To give that user the files that switch sampling on and off.
    - CHOWN
    # To act as that user: in a pod with a user namespace, and when attaching.
    - SETUID
    - SETGID
    {{- if .attach }}
    # The helper that attaches is killed if it hangs.
    - KILL
    {{- end }}
{{- end }}

{{- $daemon := .Values.daemon }}
{{- $hasCa := and .Values.tls.secretName .Values.tls.caKey }}
{{- if $daemon.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "fleetflame.metadata" (list . "daemon") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fleetflame.selector" (list . "daemon") | nindent 6 }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  template:
    metadata:
      labels:
        {{- include "fleetflame.selector" (list . "daemon") | nindent 8 }}
      annotations: {{ toJson $daemon.podAnnotations }}
    spec:
      serviceAccountName: {{ include "fleetflame.name" . }}-daemon
      hostPID: true
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $daemon.nodeSelector }}
      tolerations: {{ toJson $daemon.tolerations }}
      priorityClassName: {{ quote $daemon.priorityClassName }}
      containers:
        - name: daemon
          {{- include "fleetflame.image" . | nindent 10 }}
          args:
            - agent
            - --server={{ include "fleetflame.ingestAddress" . }}
            - --kubernetes-node=$(NODE_NAME)
            - --kubelet-pods=/kubelet-pods
            - --state=/state
            # A node that is going away takes its state with it.
            - --wait=10s
            - --label=host=$(NODE_NAME)
            {{- range $name, $value := $daemon.labels }}
            - {{ printf "--label=%s=%s" $name $value | quote }}
            {{- end }}
            {{- range $daemon.attach }}
            - {{ printf "--attach=%s" . | quote }}
            {{- end }}
            {{- with $daemon.agentOptions }}
            - {{ printf "--options=%s" . | quote }}
            {{- end }}
            {{- if $daemon.allowProbes }}
            - --allow-probes
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --tls
            {{- end }}
            {{- if $hasCa }}
            - --tls-ca=/etc/fleetflame/tls/ca.crt
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            {{- include "fleetflame.secret" (list "FLEETFLAME_TOKEN" .Values.secrets.ingestToken) | nindent 12 }}
            {{- range $daemon.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $daemon.resources }}
          securityContext: {{ mergeOverwrite (include "fleetflame.daemonSecurity" $daemon | fromYaml) $daemon.securityContext | toJson }}
          volumeMounts:
            - { name: state, mountPath: /state }
            # So that it sees emptyDirs in memory, and keeps no volume of a deleted pod mounted.
            - { name: kubelet-pods, mountPath: /kubelet-pods, mountPropagation: HostToContainer }
            {{- if $hasCa }}
            - { name: tls, mountPath: /etc/fleetflame/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: state
          hostPath: { path: {{ quote $daemon.stateFolder }}, type: DirectoryOrCreate }
        - name: kubelet-pods
          hostPath: { path: {{ quote $daemon.kubeletPodsFolder }}, type: Directory }
        {{- if $hasCa }}
        - name: tls
          secret:
            secretName: {{ quote .Values.tls.secretName }}
            items: [{ key: {{ quote .Values.tls.caKey }}, path: ca.crt }]
        {{- end }}
{{- end }}
