# Everything that the daemon may do except to fence nodes and to make trial clusters or placeholders, for an installation without Helm: no Secrets, no pods/exec, no wildcard.
apiVersion: v1
kind: Namespace
metadata:
  name: kbheal
# Rendered from the chart by deploy/render. Do not edit.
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
    resources: [persistentvolumes]
    verbs: [patch]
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
  - apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
    resources: [opsrequests]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [delete]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [restores]
    verbs: [deletecollection]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [backups, backups/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets/scale]
    verbs: [patch]
  - apiGroups: [dataprotection.kubeblocks.io]
    resources: [backups]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [apps.kubeblocks.io]
    resources: [components]
    verbs: [patch]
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
