{{- $sandboxes := include "provost.sandboxNamespace" . }}
{{- /* Releases of one name in several namespaces may share the sandboxes'. */}}
{{- $role := printf "%s.%s" (include "provost.name" .) .Release.Namespace }}
{{- if .Values.sandboxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $sandboxes | quote }}
  labels:
    {{- include "provost.labels" . | nindent 4 }}
    # Each pod's first container has NET_ADMIN, to take the pod's network away.
    pod-security.kubernetes.io/enforce: privileged
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "provost.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ $sandboxes | quote }}
  labels: {{- include "provost.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ $sandboxes | quote }}
  labels: {{- include "provost.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "provost.name" . }}
    namespace: {{ .Release.Namespace | quote }}
