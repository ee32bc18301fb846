# Rendered from the chart by deploy/render. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kbheal
  namespace: "kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kbheal
      app.kubernetes.io/instance: "kbheal"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kbheal
  namespace: "kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kbheal-policies
  namespace: "kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
data:
  component-lost.yaml: |
    # Every replica has lost its disk. A restore brings the database back without its last writes, so a person decides,
    # once. The replica that led last is restored, and the other policies then rebuild the rest from it.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: component-lost
    spec:
      mode: Approve
      priority: 10
      when: component.replicas > 1 && component.lostReplicas == component.replicas
      for: 5m
      rebuild:
        from: [Recommended]
        allowDataLoss: true
  last-copy.yaml: |
    # The only replica has lost its disk. A restore brings the database back without the writes since the backup,
    # so a person decides. A logical dump qualifies here too.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: last-copy
    spec:
      mode: Approve
      priority: 10
      when: node.gone && volume.local && component.replicas == 1
      for: 5m
      rebuild:
        from: [Recommended]
        allowDataLoss: true
  limits.yaml: |
    # Auto runs rebuilds side by side where the operator's release makes that safe. A number only caps what Auto would allow.
    # The replicas of a node that is gone are one cause, and every other rebuild is a cause of its own.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingLimits
    metadata:
      name: fleet
    spec:
      maxConcurrent: Auto
      maxCausesPerHour: 10
      maxNodesDown: 20%
      outageCooldown: 10m
  node-gone.yaml: |
    # The node has been deleted, or is down and tainted out-of-service, and the instance's data was on its disks.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: node-gone
    spec:
      mode: Enforce
      when: node.gone && volume.local
      for: 5m
      rebuild:
        from: [Recommended]
  node-replaced.yaml: |
    # Another machine has taken the node's name, and the instance has not come up on it: the disk is blank.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: node-replaced
    spec:
      mode: Enforce
      when: node.replaced && node.ready && volume.local && !pod.ready
      for: 10m
      rebuild:
        from: [Recommended]
  node-unreachable.yaml: |
    # The node has stopped answering and nobody has deleted it: the usual end of a bare-metal machine.
    # It may only be cut off, with the database still running. Make sure that it is off before you approve.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: node-unreachable
    spec:
      mode: Approve
      when: node.exists && !node.ready && !node.gone && volume.local
      for: 15m
      rebuild:
        from: [Recommended]
        force: true
  post-provision-after-rebuild.yaml: |
    # KubeBlocks never runs postProvision a second time. When no replica survived, whatever the action had set up may
    # have gone with the disk, so run it again, unless the engine's recipe knows that a second run fails or does harm.
    apiVersion: kbheal.io/v1alpha1
    kind: PostProvisionPolicy
    metadata:
      name: post-provision-after-rebuild
    spec:
      mode: Enforce
      triggers: [Rebuild]
      when: >-
        !rebuild.peerSurvived && !recipe.postProvisionUnsafe
  volume-lost.yaml: |
    # The PersistentVolume object is gone. KubeBlocks cannot rebuild without it, so this holds with
    # VolumeObjectMissing and gives you a placeholder to create; node-gone then takes over.
    apiVersion: kbheal.io/v1alpha1
    kind: HealingPolicy
    metadata:
      name: volume-lost
    spec:
      mode: Approve
      when: volume.lost && !pod.ready
      for: 5m
      rebuild:
        from: [Recommended]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "kbheal:on-call"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
rules:
  - apiGroups: [kbheal.io]
    resources: [incidents, directives]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [kbheal.io]
    resources: [directives]
    verbs: [delete]
  - apiGroups: [kbheal.io]
    resources: [postprovisionruns, healingpauses, copyaccounts]
    verbs: [get, list, watch, patch]
  - apiGroups: [kbheal.io]
    resources: [rebuildrecords, healingpolicies, healingstatuses]
    verbs: [get, list, watch]
  - apiGroups: [kbheal.io]
    resources: [inquiries]
    verbs: [create, get, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, namespaces, pods, persistentvolumes, persistentvolumeclaims, events]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csistoragecapacities, csidrivers, csinodes]
    verbs: [list]
  - apiGroups: [apps, batch, networking.k8s.io]
    resources: [deployments, jobs, networkpolicies]
    verbs: [list]
  - apiGroups: [apps.kubeblocks.io, workloads.kubeblocks.io, operations.kubeblocks.io]
    resources: [clusters, components, componentdefinitions, instancesets, opsrequests, opsdefinitions]
    verbs: [get, list]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [backups, backuppolicies, backuprepos, actionsets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: kbheal
    app.kubernetes.io/name: kbheal
  name: kbheal
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csistoragecapacities, csidrivers, csinodes]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [kbheal.io]
    resources: [directives, rebuildrecords, copyaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps.kubeblocks.io]
    resources: [componentdefinitions]
    verbs: [get, list, watch]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [backuprepos, actionsets]
    verbs: [get, list, watch]
  - apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
    resources: [opsrequests]
    verbs: [get, list, watch]
  - apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
    resources: [opsdefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps.kubeblocks.io]
    resources: [clusters, components]
    verbs: [get, list, watch]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets]
    verbs: [get, list, watch]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [backups, backuppolicies]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [kbheal.io]
    resources: [incidents, postprovisionruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kbheal.io]
    resources: [healingpauses, inquiries]
    verbs: [get, list, watch, delete]
  - apiGroups: [kbheal.io]
    resources: [incidents/status, postprovisionruns/status, healingpauses/status, inquiries/status]
    verbs: [patch]
  - apiGroups: [kbheal.io]
    resources: [healingpolicies]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "kbheal:view"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kbheal.io]
    resources: [incidents, postprovisionruns, healingpolicies, healingpauses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "kbheal:admin"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [kbheal.io]
    resources: [incidents, healingpauses]
    verbs: [create, patch]
  - apiGroups: [kbheal.io]
    resources: [postprovisionruns]
    verbs: [patch]
  - apiGroups: [kbheal.io]
    resources: [healingpolicies]
    verbs: [create, patch, update, delete]
  - apiGroups: [kbheal.io]
    resources: [inquiries]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: kbheal
    app.kubernetes.io/name: kbheal
  name: kbheal
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kbheal"}
subjects:
  - {kind: ServiceAccount, name: kbheal, namespace: "kbheal"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: kbheal
    app.kubernetes.io/name: kbheal
  name: kbheal-lease
  namespace: kbheal
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [kbheal.io]
    resources: [inquiries]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [kbheal.io]
    resources: [inquiries/status]
    verbs: [patch]
  - apiGroups: [kbheal.io]
    resources: [healingstatuses]
    verbs: [get, watch, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: kbheal
    app.kubernetes.io/name: kbheal
  name: kbheal-lease
  namespace: kbheal
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "kbheal-lease"}
subjects:
  - {kind: ServiceAccount, name: kbheal, namespace: "kbheal"}
---
apiVersion: v1
kind: Service
metadata:
  name: kbheal
  namespace: "kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  selector:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kbheal
  namespace: "kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: kbheal
      app.kubernetes.io/instance: "kbheal"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: kbheal
        app.kubernetes.io/name: kbheal
      annotations:
        kubectl.kubernetes.io/default-container: kbheal
    spec:
      serviceAccountName: kbheal
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kbheal
                  app.kubernetes.io/instance: "kbheal"
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: kbheal
                    app.kubernetes.io/instance: "kbheal"
      tolerations:
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 20
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 20
      containers:
        - name: kbheal
          image: "kbheal:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --observe-only
            - --policies=/etc/kbheal/policies
            - --listen=0.0.0.0:8080
            - --status-listen=127.0.0.1:8081
            - --lease-namespace=$(POD_NAMESPACE)
            - --lease-name=kbheal
            - --identity=$(POD_NAME)
            - --operator-namespace=kb-system
            - --incident-retention=90d
            - --record-retention=400d
            - --output=text
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: "RUST_LOG"
              value: "info"
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/kbheal/policies, readOnly: true}
      volumes:
        - name: policies
          configMap:
            name: "kbheal-policies"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "kbheal.kbheal.kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kbheal.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources:
          - incidents
          - postprovisionruns
          - healingpauses
          - directives
          - copyaccounts
          - incidents/status
          - postprovisionruns/status
          - healingpauses/status
          - inquiries/status
  variables:
    - name: user
      expression: request.userInfo.username
    - name: spec
      expression: dyn(object.spec)
    - name: old
      expression: "oldObject == null ? dyn({}) : dyn(oldObject.spec)"
    # The fields of the spec that this write adds, changes or removes.
    - name: changed
      expression: >-
        variables.spec.filter(f, !(f in variables.old) || variables.old[f] != variables.spec[f])
        + variables.old.filter(f, !(f in variables.spec))
  validations:
    - expression: >-
        ['approval', 'request', 'refusal', 'retry', 'release'].all(f,
          !(f in variables.changed && f in variables.spec) || variables.spec[f].by == variables.user)
      reason: Forbidden
      messageExpression: &own-name "'sign with your own name, which is ' + variables.user"
    # An order's author is whoever last changed it. To take it back changes only undoneBy.
    - expression: >-
        !('by' in variables.spec) || variables.spec.by == variables.user
        || variables.changed.all(f, f == 'undoneBy' && f in variables.spec)
        || (variables.spec.by == 'kbheal' && 'action' in variables.spec
            && variables.spec.action in ['KeepPause', 'KeepLoss', 'Fence'])
      # kbheal tries this rule to see that it is in force, and a 403 would look like an intruder in the audit log.
      reason: Invalid
      messageExpression: *own-name
    - expression: >-
        !('undoneBy' in variables.changed && 'undoneBy' in variables.spec) || variables.spec.undoneBy == variables.user
      reason: Forbidden
      messageExpression: *own-name
    - expression: >-
        !('orders' in variables.spec) || variables.spec.orders.all(order,
          order.by == variables.user || ('orders' in variables.old && order in variables.old.orders))
      reason: Forbidden
      messageExpression: *own-name
    - expression: >-
        !('refusal' in variables.old) || 'refusal' in variables.spec
        || ['approval', 'request'].exists(f, f in variables.changed && f in variables.spec)
      reason: Forbidden
      message: a refusal is lifted only by an approval or a request, which goes on record
    # kbheal tells a new word from one that it has recorded by its time.
    - expression: >-
        oldObject == null || !has(oldObject.status) || ['approval', 'refusal', 'retry', 'release'].all(f,
          !(f in variables.changed && f in variables.spec && (f + 'Seen') in dyn(oldObject.status))
          || timestamp(variables.spec[f].at) != timestamp(dyn(oldObject.status)[f + 'Seen']))
      reason: Forbidden
      message: that time has been recorded already, so sign with the present one
    # Whoever may write the auditor's records may write these, too. A role with `*` in one namespace may not.
    - expression: >-
        !has(request.subResource) || request.subResource != 'status'
        || authorizer.group('kbheal.io').resource('rebuildrecords').check('patch').allowed()
      reason: Forbidden
      message: only kbheal writes this status
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "kbheal.kbheal.kbheal"
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
    kbheal.io/vouches-for: names
spec:
  policyName: "kbheal.kbheal.kbheal"
  validationActions: [Deny]
