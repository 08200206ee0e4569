# A released chart names its own image. From a checkout, give yours.
image:
  repository: ""
  digest: ""
imagePullSecrets: []

replicas: 3

# Wardroom's configuration, as in wardroom.yaml. publicUrl is required. The chart sets listen, database, secret,
# previousSecret, metrics.listen, publishing.listen and publishing.tls.
config: {}
# The text of wardroom.lock: --set-file lock=wardroom.lock
lock: ""
# A Secret with the keys `secret` and `previousSecret`. Any other key is ${file:/run/secrets/wardroom/KEY}.
secretName: wardroom

# Always over TLS, with the host's name verified.
database:
  host: ""
  # A pooler in front of `host`, on the same port. Migrations and sessions still go to `host`.
  poolerHost: ""
  port: 5432
  name: wardroom
  # A Secret with the authority's `ca.crt`. No other key of it is mounted.
  caSecret: ""
  # Secrets with `username` and `password`. The serving password must be safe inside a URL.
  servingSecret: wardroom-serve
  ownerSecret: wardroom-owner

# Each replica's own volume, for audit checkpoints and evidence mirrors.
storage:
  size: 5Gi
  className: ""
  # The data folder on it. A restore takes a new name, which keeps the old folder as evidence.
  folder: data

# Replaces the servers with one idle pod that has the owner's login, for a restore.
maintenance: false

# All traffic is denied but DNS and what is listed here. Each list but `egress` holds NetworkPolicy peers.
network:
  # Who may reach the servers: your gateway's pods.
  ingress: []
  # Who may scrape. The metrics listener is off while this is empty.
  metrics: []
  # Who may reach the partners' listener.
  partners: []
  # Where PostgreSQL is. Required.
  database: []
  dns:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
      podSelector: { matchLabels: { k8s-app: kube-dns } }
  # Whole egress rules, each with `to` and `ports`: providers, tool servers, sign-in, NATS, a collector.
  egress: []

# The Gateways of an HTTPRoute for publicUrl's host. With none there is no route.
route:
  parentRefs: []

# The partners' listener, which is on when config.publishing.url is set.
partners:
  # A Secret with `tls.crt` and `tls.key`. TLS ends in Wardroom, which has to see client certificates.
  tlsSecret: ""
  # The Gateways of a TLSRoute. Their listener must be in Passthrough mode.
  parentRefs: []

# For the Prometheus Operator. It needs network.metrics, and sends no metrics.token.
podMonitor: false

# An OpenAI-compatible server that can open no connection. It becomes the model `local`.
modelServer:
  enabled: false
  image:
    repository: ""
    digest: ""
  # They must make it listen on port 8080.
  args: []
  # The name that it knows its model by.
  model: local
  # A PersistentVolumeClaim that already holds the weights. It is mounted at /models, read-only.
  claimName: ""
  healthPath: /health
  resources: {}
  nodeSelector: {}
  tolerations: []

resources:
  requests: { cpu: 250m, memory: 256Mi }
  # Agents' workspaces take up to half of this.
  limits: { memory: 2Gi }
# More for the servers' container, such as NODE_EXTRA_CA_CERTS.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
