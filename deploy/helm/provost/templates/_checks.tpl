{{/* What values.schema.json cannot tell, or not with the fix. All problems are named at once. */}}
{{- define "provost.check" -}}
{{- $values := .Values -}}
{{- $config := $values.config | default dict -}}
{{- $problems := list -}}

{{- range list
  (list $values.image.repository "image.repository" "where you pushed what `scripts/build_image --daemon` makes")
  (list $values.postgresql.url "postgresql.url" "the database, as in postgresql://provost@db.corp.test/provost")
  (list $values.s3.endpoint "s3.endpoint" "the server for artifacts, as in https://s3.corp.test")
  (list $values.s3.bucket "s3.bucket" "a bucket that exists")
  (list $values.s3.credentialsSecret.name "s3.credentialsSecret.name" "the Secret with the bucket's access key")
  (list $values.sandboxes.image "sandboxes.image" "the image in which commands run") -}}
  {{- if not (first .) -}}
    {{- $problems = append $problems (printf "set %s to %s" (index . 1) (last .)) -}}
  {{- end -}}
{{- end -}}

{{- if regexMatch "^[^/]*//[^/@:]*:[^/@]*@|[?&]password=" $values.postgresql.url -}}
  {{- $problems = append $problems "postgresql.url holds a password; put it in a Secret, and set postgresql.passwordSecret.name" -}}
{{- end -}}

{{- if eq (include "provost.sandboxNamespace" .) .Release.Namespace -}}
  {{- $problems = append $problems "sandboxes.namespace must differ from the release's, or the daemon could enter and delete its own pods" -}}
{{- end -}}

{{- range $key, $fix := dict "listen" "service.port" "tls" "tls.secretName" "store" "postgresql and s3" "replica" "replica" -}}
  {{- if hasKey $config $key -}}
    {{- $problems = append $problems (printf "the chart sets config.%s; use %s" $key $fix) -}}
  {{- end -}}
{{- end -}}
{{- if hasKey (($config.providers).cluster | default dict) "namespace" -}}
  {{- $problems = append $problems "the chart sets config.providers.cluster.namespace; use sandboxes.namespace" -}}
{{- end -}}

{{- range list "config.yaml" "secrets" -}}
  {{- if hasKey ($values.files | default dict) . -}}
    {{- $problems = append $problems (printf "the chart makes %s; give that entry of files another name" .) -}}
  {{- end -}}
{{- end -}}

{{- if ge (int $values.shutdownDelaySeconds) (int $values.terminationGracePeriodSeconds) -}}
  {{- $problems = append $problems "shutdownDelaySeconds must be less than terminationGracePeriodSeconds" -}}
{{- end -}}

{{- with $problems }}{{ fail (printf "\n- %s" (join "\n- " .)) }}{{ end -}}
{{- end }}
