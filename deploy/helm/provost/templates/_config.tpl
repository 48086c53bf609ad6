{{/* config.yaml: what the chart sets, with the value `config` laid over it. */}}
{{- define "provost.config" -}}
{{- $postgresql := pick .Values.postgresql "url" "schema" -}}
{{- if .Values.postgresql.passwordSecret.name -}}
  {{- $_ := set $postgresql "password_file" "secrets/postgresql-password" -}}
{{- end -}}

{{- $s3 := pick .Values.s3 "endpoint" "bucket" "region" "cache" -}}
{{- $_ := set $s3 "credentials_file" "secrets/s3.yaml" -}}
{{- with .Values.s3.prefix }}{{ $_ := set $s3 "prefix" . }}{{ end -}}
{{- with .Values.s3.caFile }}{{ $_ := set $s3 "ca_file" . }}{{ end -}}

{{- $cluster := dict
  "type" "kubernetes"
  "namespace" (include "provost.sandboxNamespace" .)
  "guest_image" (.Values.sandboxes.guestImage | default (include "provost.image" .))
  "image" .Values.sandboxes.image -}}
{{- $replica := dict
  "listen" (printf "%s:7421" .Values.listenHost)
  "key_file" "secrets/replica-key"
  "lease" .Values.replica.lease -}}
{{- $config := dict
  "listen" (printf "%s:7420" .Values.listenHost)
  "store" (dict "postgresql" $postgresql "s3" $s3)
  "replica" $replica
  "providers" (dict "cluster" $cluster)
  "provider_order" (list "cluster") -}}
{{- if .Values.tls.secretName -}}
  {{- $_ := set $config "tls" (dict "certificate" "secrets/tls.crt" "key" "secrets/tls.key") -}}
{{- end -}}
{{ mergeOverwrite $config (deepCopy (.Values.config | default dict)) | toYaml }}
{{- end }}
