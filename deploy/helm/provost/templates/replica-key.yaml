{{- if not .Values.replica.keySecret.name }}
{{- $name := include "provost.keySecret" . }}
{{- $present := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "provost.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
# A renderer that cannot look into the cluster makes a new key each time. It must not replace this.
immutable: true
data:
  {{- $present.data | default (dict .Values.replica.keySecret.key (randAlphaNum 48 | b64enc)) | toYaml | nindent 2 }}
{{- end }}
