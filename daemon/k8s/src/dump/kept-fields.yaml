# The fields that `kbheal snapshot` writes; all others are left out. `blank` keeps only that the field is there.
# A rule applies to each item of a list, and "*" to each key that has no rule of its own.
Node:
  metadata: &metadata
    <<: &identity
      name: keep
      namespace: keep
      uid: keep
      generation: keep
      creationTimestamp: keep
      deletionTimestamp: keep
      labels: keep
      ownerReferences: {kind: keep, controller: keep}
    annotations: &annotations
      kbheal.io/paused: keep
      kbheal.io/kept-by: keep
      kbheal.io/original-reclaim-policy: keep
      kbheal.io/component: keep
      kbheal.io/seen-on: keep
      dataprotection.kubeblocks.io/skip-reconciliation: keep
      dataprotection.kubeblocks.io/populate-from: keep
      workloads.kubeblocks.io/node-selector-once: keep
      kubeblocks.io/cluster-snapshot:
        spec:
          componentSpecs: &engine {name: keep, serviceVersion: keep}
          shardings: &shardings {name: keep, template: *engine}
          shardingSpecs: *shardings
      apps.kubeblocks.io/rebuild-from: keep
      operations.kubeblocks.io/rebuild-from: keep
      apps.kubeblocks.io/component-scale-in: keep
      apps.kubeblocks.io/post-provision-failure-fingerprint: blank
      kubeblocks.io/post-provision-done: keep
      kubeblocks.io/restore-done: blank
      dataprotection.kubeblocks.io/is-default-policy: keep
      storageclass.kubernetes.io/is-default-class: keep
      storageclass.beta.kubernetes.io/is-default-class: keep
  spec: {taints: keep, unschedulable: keep}
  status:
    conditions: {type: keep, status: keep, lastTransitionTime: keep}
    allocatable: keep
    nodeInfo: {machineID: keep}
    addresses: keep
Pod:
  metadata: *metadata
  spec:
    nodeName: keep
    priority: keep
    nodeSelector: keep
    affinity: keep
    tolerations: keep
    overhead: keep
    resources: {requests: keep}
    topologySpreadConstraints: keep
    volumes: {name: keep, persistentVolumeClaim: {claimName: keep}}
    containers: &container {name: keep, image: keep, ports: keep, resources: {requests: keep}, restartPolicy: keep}
    initContainers: *container
  status:
    phase: keep
    message: keep
    startTime: keep
    reason: keep
    podIP: keep
    hostIP: keep
    conditions: {type: keep, status: keep, reason: keep, message: keep, lastTransitionTime: keep}
    containerStatuses: &containerStatus
      name: keep
      ready: keep
      restartCount: keep
      # A terminated container's message can be the end of its log.
      state: &state {running: keep, waiting: keep, terminated: {reason: keep, exitCode: keep, finishedAt: keep}}
      lastState: *state
    initContainerStatuses: *containerStatus
PersistentVolume:
  metadata: *metadata
  spec:
    nodeAffinity: keep
    storageClassName: keep
    capacity: keep
    persistentVolumeReclaimPolicy: keep
    claimRef: {namespace: keep, name: keep}
    accessModes: keep
    volumeMode: keep
    csi: {driver: keep}
    # Of any other source, only which it is.
    "*": blank
  status: {lastPhaseTransitionTime: keep}
PersistentVolumeClaim:
  metadata: *metadata
  spec: &claim {volumeName: keep, storageClassName: keep, resources: keep, accessModes: keep, volumeMode: keep}
  status: &phase {phase: keep}
StorageClass: {metadata: *metadata, provisioner: keep, allowedTopologies: keep, volumeBindingMode: keep}
CSIDriver: {metadata: *metadata, spec: {storageCapacity: keep}}
CSINode: {metadata: *metadata, spec: {drivers: {name: keep, allocatable: keep}}}
Deployment: {metadata: *metadata, status: {observedGeneration: keep, replicas: keep, updatedReplicas: keep}}
CSIStorageCapacity: {metadata: *metadata, storageClassName: keep, nodeTopology: keep, capacity: keep, maximumVolumeSize: keep}
Cluster:
  metadata:
    <<: *identity
    # Policies can read them. These two hold the whole spec and encrypted passwords.
    annotations: {"*": keep, kubectl.kubernetes.io/last-applied-configuration: drop, kubeblocks.io/restore-from-backup: blank}
  spec: {restore: blank}
  status: {phase: keep, conditions: {type: keep, status: keep}, shardings: {"*": {postProvision: *phase}}}
Component:
  metadata: &versioned {<<: *identity, annotations: *annotations, resourceVersion: keep}
  spec: {compDef: keep, serviceVersion: keep, stop: keep, volumeClaimTemplates: {name: keep, spec: *claim}}
  status: {phase: keep, observedGeneration: keep}
ComponentDefinition:
  metadata: *metadata
  spec:
    serviceKind: keep
    lifecycleActions:
      postProvision:
        <<: &action
          exec: {command: blank, targetPodSelector: keep, matchingKey: keep}
          http: blank
          grpc: blank
          image: keep
          preCondition: keep
          targetPodSelector: keep
          matchingKey: keep
          timeoutSeconds: keep
          retryPolicy: keep
          nonBlocking: keep
        customHandler: *action
      switchover: blank
InstanceSet:
  metadata: *metadata
  spec:
    roles: keep
    volumeClaimTemplates: {metadata: {name: keep, annotations: {apps.kubeblocks.io/pvc-name-prefix: keep}}, spec: *claim}
    offlineInstances: keep
    template: {spec: &scheduling {nodeSelector: keep, nodeName: keep}}
    instances: {<<: *scheduling, name: keep, schedulingPolicy: *scheduling, volumeClaimTemplates: blank}
    podManagementPolicy: keep
    enableInstanceAPI: keep
    paused: keep
    stop: keep
    replicas: keep
    minReadySeconds: keep
  status:
    observedGeneration: keep
    updateRevisions: {"*": blank}
    replicas: keep
    readyReplicas: keep
    updatedReplicas: keep
    availableReplicas: keep
    initReplicas: keep
    readyInitReplicas: keep
OpsRequest:
  metadata: *metadata
  spec: {type: keep, clusterName: keep, clusterRef: keep, timeoutSeconds: keep, rebuildFrom: {backupName: keep, instances: {name: keep}}}
  status: {phase: keep, completionTimestamp: keep, conditions: &remark {status: keep, message: keep}, components: {"*": {progressDetails: *remark}}}
Backup:
  metadata: *metadata
  status:
    phase: keep
    backupMethod: &method {name: keep, actionSetName: keep, snapshotVolumes: keep}
    backupRepoName: keep
    target: &target {name: keep, podSelector: {strategy: keep, matchLabels: keep}, selectedTargetPods: keep}
    targets: *target
    timeRange: keep
    totalSize: keep
    parentBackupName: keep
    completionTimestamp: keep
    expiration: keep
BackupPolicy:
  metadata: *metadata
  spec: {backupMethods: *method, backupRepoName: keep, target: *target, targets: *target}
  status: *phase
BackupRepo: {metadata: *metadata, status: {phase: keep, isDefault: keep}}
ActionSet: {metadata: *metadata, spec: {backupType: keep, restore: {prepareData: blank, postReady: blank}}}
Job: {metadata: *metadata, spec: {suspend: keep}, status: keep}
Incident: {metadata: *versioned, spec: keep, status: keep}
PostProvisionRun: {metadata: *versioned, spec: keep, status: keep}
Directive: {metadata: *versioned, spec: keep, status: keep}
CopyAccount: {metadata: *versioned, spec: keep, status: keep}
RebuildRecord: {metadata: *versioned, spec: keep, status: keep}
HealingPolicy: {metadata: *versioned, spec: keep, status: keep}
HealingPause: {metadata: *versioned, spec: keep, status: keep}
Namespace: {metadata: *metadata}
