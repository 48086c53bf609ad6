{{- include "provost.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "provost.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "provost.config" . | nindent 4 }}
  {{- with .Values.files }}{{ toYaml . | nindent 2 }}{{ end }}
