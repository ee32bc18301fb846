{{- /* All that the platform's person on call needs for kbheal's commands. It is bound to nobody. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:on-call" (include "kbheal.globalName" .) | quote }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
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
  {{- /* For a drill, and for a night on which no daemon runs. */}}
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
