# Treat every policy as Observe: keep Incidents and say what would be done, but touch no database.
observeOnly: true

# What kbheal may do beyond watching and keeping its records.
rights:
  # Request a rebuild, keep the old volume and the log archive, and clear up after an abort.
  rebuild: false
  # Take a backup, for the source NewBackup.
  newBackup: false
  # Create and delete trial clusters, for PointInTime and for restore tests. It needs rights.rebuild and Kubernetes 1.30.
  trialClusters: false
  # Read pods' logs, for logMatches and for taking postProvision over on KubeBlocks 1.x.
  logs: false
  # Read the ConfigMaps with an action's variables, to call postProvision on KubeBlocks 1.x.
  postProvision: false
  # Annotate Components, for the postProvision triggers OperatorFailure and Provision.
  fence: false
  # Have medik8s reboot or switch off a node, for a policy's nodeFencing. This right reaches every node.
  nodeFencing: false
  # Create placeholder pods in spareNodeNamespace, for spareNodes in HealingLimits. It needs Kubernetes 1.30.
  spareNodes: false
  # The namespaces in which postProvision may run as a Job, on KubeBlocks 0.9.
  # A Job can read every Secret of its namespace.
  jobsIn: []

# Roles that aggregate to `view` and `admin`, so that a team sees its Incidents, pauses its clusters and can be given more.
teamRoles: true
# Has the API server vouch for the names on approvals, requests, rejections and pauses, on Kubernetes 1.30 or later.
admissionPolicy: true
# Makes the HealingStatus object part of the release, for Argo CD and Flux. Helm itself needs the CRDs to be there first.
healingStatus: false

# The namespaces to look after. Empty means all.
namespaces: []
# Where the KubeBlocks operator runs. Its Deployment names its release.
operatorNamespace: kb-system
# Where medik8s keeps the Leases of nodes, for rights.nodeFencing. It is created if it is missing.
nodeLeaseNamespace: medik8s-leases
# Where placeholder pods go, for rights.spareNodes. It is created if it is missing. Each release needs one of its own.
spareNodeNamespace: kbheal-spare

# Policies come from `stock` and `files` together, or from `existingConfigMap`, or from `git`.
policies:
  # Files of the repository's policies/. data-corruption and replica-stale are left out because they need rights.logs.
  stock:
    - component-lost
    - last-copy
    - limits
    - node-gone
    - node-replaced
    - node-unreachable
    - post-provision-after-rebuild
    - volume-lost
  # File name to text. A file with a stock policy's name, such as node-gone.yaml, replaces it.
  files: {}
  # A ConfigMap of policy files in the release's namespace.
  existingConfigMap: ""
  git:
    repo: ""
    ref: HEAD
    # The folder of policies in the repository.
    path: policies
    period: 30s
    # A Secret with the keys `username` and `password`.
    httpsSecret: ""
    # A Secret with the keys `ssh-privatekey` and `known_hosts`.
    sshSecret: ""
    image: registry.k8s.io/git-sync/git-sync:v4.4.0
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 256Mi}

image:
  # Build it from the repository's Dockerfile.
  repository: kbheal
  # The chart's appVersion if empty.
  tag: ""
  # Takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The CRDs stay when the release goes, and the Incidents with them. Only one release of a cluster can own them.
crds:
  install: true

# The built-in recipes' proofs and steps, installed if the cluster serves the kind OpsDefinition. All releases share them: a
# release leaves alone those that it did not install. Where Helm only renders, as in Argo CD, set this in one release only.
opsDefinitions:
  install: true

# Each needs a node of its own.
replicas: 2
# How long a replica stays on a node that is unready or unreachable. Kubernetes' own 300 is as long as a policy waits.
nodeLossTolerationSeconds: 20
# Choose one above the databases', so that a replica finds room when a node has just been lost.
priorityClassName: ""
nodeSelector: {}
tolerations: []
podLabels: {}
podAnnotations: {}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

incidentRetention: 90d
recordRetention: 400d
logLevel: info
logFormat: text
# More variables for the daemon, such as HTTPS_PROXY.
env: {}

# Records always go to stdout. This also keeps them in a file, which lasts as long as the pod unless `volume` is set.
auditLog:
  enabled: false
  maxSize: 100Mi
  keep: 10
  # A volume's source, like {persistentVolumeClaim: {claimName: audit}}. Each pod writes a file of its own name there.
  volume: {}
  # The group that may write to that volume. Set it to null where the platform assigns one.
  fsGroup: 65532

webhook:
  # The Secret that holds the URL. No notifications are sent if empty.
  secret: ""
  key: url
  # json or slack
  format: json
  # Post for each replica, and not once for each cause.
  eachReplica: false

prometheus:
  # Where policies get pod.alerts and node.alerts from, like http://prometheus-operated.monitoring:9090.
  url: ""
  # For a server that has the alerts of several clusters, like ['cluster="prod"'].
  matchers: []
  # Like {X-Scope-OrgID: prod}. These show in the Deployment.
  headers: {}
  # A Secret with the key `url`, for a URL that has a password.
  urlSecret: ""
  # A Secret with the key `headers`, which has one "Name: value" on each line.
  headersSecret: ""
  # A Secret with a bearer token in the key `token`. A new token needs no restart.
  tokenSecret: ""

statusPage:
  # The page has no login. Unless this is set, only `kubectl port-forward` reaches it.
  exposed: false

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    # Where your copy of docs/tasks/alerts.md is served.
    runbookUrl: docs/tasks/alerts.md
    # Alerts to leave out, by name.
    disabled: []
    labels: {}
  # A ConfigMap for Grafana's sidecar. One serves every release.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
