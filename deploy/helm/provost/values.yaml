# docs/kubernetes.md explains these.

replicas: 2

# What `scripts/build_image --daemon` makes.
image:
  repository: ""  # required
  tag: ""  # the chart's appVersion
  digest: ""  # in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

postgresql:
  url: ""  # required; without a password
  schema: provost
  passwordSecret: {name: "", key: password}

s3:
  endpoint: ""  # required
  bucket: ""  # required
  prefix: ""
  region: us-east-1
  caFile: ""  # a name in `files`
  cache: 1G
  # Required. YAML or JSON with access_key_id and secret_access_key.
  credentialsSecret: {name: "", key: s3.yaml}

replica:
  lease: 10s
  # At least 32 characters. Without a name, the chart makes one and never deletes it.
  keySecret: {name: "", key: key}

sandboxes:
  image: ""  # required; for a proposal that names none
  guestImage: ""  # the daemon's image
  namespace: ""  # NAMESPACE-sandboxes
  createNamespace: true

# More of config.yaml, such as policy, capabilities, network, registries or providers.cluster.warm.
config: {}

# Files beside config.yaml, in /etc/provost, by their names. Not for secrets.
files: {}

tls:
  secretName: ""  # of the type kubernetes.io/tls; without it, the API is plain HTTP

service:
  type: ClusterIP
  port: 7420
  annotations: {}

listenHost: 0.0.0.0  # "[::]" where pods have IPv6 addresses

# A volume for each replica's home. Without it, the home is an emptyDir.
persistence:
  enabled: true
  size: 50Gi
  storageClass: null  # the cluster's default

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each start would change the modes of the workspaces' files.
  fsGroupChangePolicy: OnRootMismatch

# The daemon's sandboxes need user namespaces, mounts and a /proc with nothing covered. Without
# `hostUsers: false`, only a privileged container has that. Its user still has no capability.
securityContext:
  privileged: true
  readOnlyRootFilesystem: true

hostUsers: true

resources:
  requests: {cpu: 250m, memory: 256Mi}

# How long a replica goes on serving while the Service forgets it.
shutdownDelaySeconds: 5
terminationGracePeriodSeconds: 60

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceAccount:
  annotations: {}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []  # over nodes, as far as there are any
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
