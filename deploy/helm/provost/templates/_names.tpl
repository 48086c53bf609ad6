{{/* A StatefulSet's name must leave room for the hash in a label of its pods. */}}
{{- define "provost.name" -}}
{{- $name := ternary .Release.Name (printf "%s-provost" .Release.Name) (contains "provost" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "provost.selector" -}}
app.kubernetes.io/name: provost
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "provost.labels" -}}
{{ include "provost.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "provost.metadata" -}}
name: {{ include "provost.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "provost.labels" . | nindent 2 }}
{{- end }}

{{- define "provost.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "provost.sandboxNamespace" -}}
{{ .Values.sandboxes.namespace | default (printf "%s-sandboxes" (trunc 53 .Release.Namespace)) }}
{{- end }}

{{- define "provost.keySecret" -}}
{{ .Values.replica.keySecret.name | default (printf "%s-replica-key" (include "provost.name" .)) }}
{{- end }}
