{{- $name := include "provost.name" . }}
{{- $health := dict "path" "/healthz" "port" "api" "scheme" (empty .Values.tls.secretName | ternary "HTTP" "HTTPS") }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "provost.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "provost.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "provost.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ print (include "provost.config" .) (toJson .Values.files) | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- if not .Values.hostUsers }}
      hostUsers: false
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "provost.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: provostd
          image: {{ include "provost.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          env:
            - name: PROVOST_REPLICA_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: api, containerPort: 7420}
            - {name: replicas, containerPort: 7421}
          # A start includes migrations and recovery.
          startupProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 5
            timeoutSeconds: 5
          # Longer than the daemon waits for its database.
          livenessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 9
          {{- with .Values.shutdownDelaySeconds }}
          lifecycle:
            preStop: {sleep: {seconds: {{ . }}}}
          {{- end }}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/provost/secrets, readOnly: true}
            # By subPath, so that a broken config stops a rollout and not the replicas that run.
            {{- range keys (.Values.files | default dict) | concat (list "config.yaml") | sortAlpha }}
            - {name: config, subPath: {{ quote . }}, mountPath: /etc/provost/{{ . }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- if not .Values.persistence.enabled }}
        - {name: home, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}}}
        - name: secrets
          projected:
            defaultMode: 288  # 0440
            sources:
              - secret:
                  name: {{ include "provost.keySecret" . | quote }}
                  items: [{key: {{ quote .Values.replica.keySecret.key }}, path: replica-key}]
              {{- with .Values.s3.credentialsSecret }}
              - secret:
                  name: {{ quote .name }}
                  items: [{key: {{ quote .key }}, path: s3.yaml}]
              {{- end }}
              {{- with .Values.postgresql.passwordSecret }}
              {{- if .name }}
              - secret:
                  name: {{ quote .name }}
                  items: [{key: {{ quote .key }}, path: postgresql-password}]
              {{- end }}
              {{- end }}
              {{- with .Values.tls.secretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.persistence.storageClass }}
        storageClassName: {{ quote .Values.persistence.storageClass }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.persistence.size }}}
  {{- end }}
