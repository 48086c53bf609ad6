apiVersion: v1
kind: Service
metadata:
  {{- include "provost.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "provost.selector" . | nindent 4 }}
  ports:
    - name: {{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
      port: {{ .Values.service.port }}
      targetPort: api
