# The fleet of node-deleted.yaml before its loss, and a single replica that nobody has backed up.
# It is what `kubectl get -o yaml` would print, cut down to the fields that kbheal reads.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: east}}
    status:
      conditions: [{type: Ready, status: "True"}]
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: east}}
    status:
      conditions: [{type: Ready, status: "True"}]
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: west}}
    status:
      conditions: [{type: Ready, status: "True"}]
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-4, labels: {kubernetes.io/hostname: node-4, topology.kubernetes.io/zone: west}}
    status:
      conditions: [{type: Ready, status: "True"}]
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: apps.kubeblocks.io/v1
    kind: Cluster
    metadata: {name: shop, namespace: prod, uid: shop-uid, labels: {tier: gold}}
    status: {phase: Running}
  - apiVersion: apps.kubeblocks.io/v1
    kind: ComponentDefinition
    metadata: {name: mysql-8.0}
    spec: {serviceKind: mysql}
  - apiVersion: apps.kubeblocks.io/v1
    kind: Component
    metadata: {name: shop-mysql, namespace: prod}
    spec: {compDef: mysql-8.0}
    status: {phase: Running}
  - apiVersion: workloads.kubeblocks.io/v1
    kind: InstanceSet
    metadata:
      name: shop-mysql
      namespace: prod
      labels: &shop
        app.kubernetes.io/managed-by: kubeblocks
        app.kubernetes.io/instance: shop
        apps.kubeblocks.io/component-name: mysql
    spec:
      roles: [{name: primary, updatePriority: 2}, {name: secondary, updatePriority: 1}]
      volumeClaimTemplates: [{metadata: {name: data}}]
    status:
      updateRevisions: {shop-mysql-0: r1, shop-mysql-1: r1, shop-mysql-2: r1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: shop-mysql-0
      namespace: prod
      uid: pod-0
      labels: {<<: *shop, kubeblocks.io/role: primary}
      ownerReferences: [{kind: InstanceSet, controller: true}]
    spec:
      nodeName: node-1
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-shop-mysql-0}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-shop-mysql-0, namespace: prod, labels: *shop}
    spec: {volumeName: disk-0, storageClassName: local-path}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-0}
    spec:
      persistentVolumeReclaimPolicy: Delete
      claimRef: {namespace: prod, name: data-shop-mysql-0}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: shop-mysql-1
      namespace: prod
      uid: pod-1
      labels: {<<: *shop, kubeblocks.io/role: secondary}
      ownerReferences: [{kind: InstanceSet, controller: true}]
    spec:
      nodeName: node-2
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-shop-mysql-1}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-shop-mysql-1, namespace: prod, labels: *shop}
    spec: {volumeName: disk-1, storageClassName: local-path}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-1}
    spec:
      persistentVolumeReclaimPolicy: Delete
      claimRef: {namespace: prod, name: data-shop-mysql-1}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-2]}]}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: shop-mysql-2
      namespace: prod
      uid: pod-2
      labels: {<<: *shop, kubeblocks.io/role: secondary}
      ownerReferences: [{kind: InstanceSet, controller: true}]
    spec:
      nodeName: node-3
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-shop-mysql-2}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-shop-mysql-2, namespace: prod, labels: *shop}
    spec: {volumeName: disk-2, storageClassName: local-path}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-2}
    spec:
      persistentVolumeReclaimPolicy: Delete
      claimRef: {namespace: prod, name: data-shop-mysql-2}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-3]}]}]
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: BackupRepo
    metadata: {name: s3}
    status: {phase: Ready}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: ActionSet
    metadata: {name: mysql-xtrabackup}
    spec: {backupType: Full, restore: {prepareData: {}}}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: BackupPolicy
    metadata: {name: shop-mysql-backup-policy, namespace: prod, labels: *shop}
    spec:
      backupRepoName: s3
      backupMethods: [{name: xtrabackup, actionSetName: mysql-xtrabackup}]
    status: {phase: Available}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: Backup
    metadata:
      name: shop-sunday
      namespace: prod
      labels: {<<: *shop, dataprotection.kubeblocks.io/cluster-uid: shop-uid, dataprotection.kubeblocks.io/backup-type: Full}
    status:
      phase: Completed
      completionTimestamp: "2026-03-01T02:00:00Z"
      backupRepoName: s3
      backupMethod: {name: xtrabackup, actionSetName: mysql-xtrabackup}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: Backup
    metadata:
      name: shop-monday
      namespace: prod
      labels: {<<: *shop, dataprotection.kubeblocks.io/cluster-uid: shop-uid, dataprotection.kubeblocks.io/backup-type: Full}
    status:
      phase: Completed
      completionTimestamp: "2026-03-02T02:00:00Z"
      backupRepoName: s3
      backupMethod: {name: xtrabackup, actionSetName: mysql-xtrabackup}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: Backup
    metadata:
      name: shop-monday-noon
      namespace: prod
      labels: {<<: *shop, dataprotection.kubeblocks.io/cluster-uid: shop-uid, dataprotection.kubeblocks.io/backup-type: Incremental}
    status:
      phase: Completed
      completionTimestamp: "2026-03-02T12:00:00Z"
      backupRepoName: s3
      backupMethod: {name: xtrabackup, actionSetName: mysql-xtrabackup}
  - apiVersion: apps.kubeblocks.io/v1
    kind: Cluster
    metadata: {name: blog, namespace: staging, uid: blog-uid}
    status: {phase: Running}
  - apiVersion: apps.kubeblocks.io/v1
    kind: Component
    metadata: {name: blog-mysql, namespace: staging}
    spec: {compDef: mysql-8.0}
    status: {phase: Running}
  - apiVersion: workloads.kubeblocks.io/v1
    kind: InstanceSet
    metadata:
      name: blog-mysql
      namespace: staging
      labels: &blog
        app.kubernetes.io/managed-by: kubeblocks
        app.kubernetes.io/instance: blog
        apps.kubeblocks.io/component-name: mysql
    spec:
      roles: [{name: primary, updatePriority: 2}, {name: secondary, updatePriority: 1}]
      volumeClaimTemplates: [{metadata: {name: data}}]
    status:
      updateRevisions: {blog-mysql-0: r1}
  - apiVersion: dataprotection.kubeblocks.io/v1alpha1
    kind: BackupPolicy
    metadata: {name: blog-mysql-backup-policy, namespace: staging, labels: *blog}
    spec:
      backupRepoName: s3
      backupMethods: [{name: xtrabackup, actionSetName: mysql-xtrabackup}]
    status: {phase: Available}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: blog-mysql-0
      namespace: staging
      uid: pod-3
      labels: {<<: *blog, kubeblocks.io/role: primary}
      ownerReferences: [{kind: InstanceSet, controller: true}]
    spec:
      nodeName: node-3
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-blog-mysql-0}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-blog-mysql-0, namespace: staging, labels: *blog}
    spec: {volumeName: disk-3, storageClassName: local-path}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-3}
    spec:
      persistentVolumeReclaimPolicy: Delete
      claimRef: {namespace: staging, name: data-blog-mysql-0}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-3]}]}]
