{{- if .Values.daemon.enabled }}
{{- $account := printf "%s-daemon" (include "fleetflame.name" .) }}
{{- /* Roles of the cluster are in no namespace, so two releases of one name would share them. */}}
{{- $role := printf "%s:%s" .Release.Namespace $account | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetflame.metadata" (list . "daemon") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
