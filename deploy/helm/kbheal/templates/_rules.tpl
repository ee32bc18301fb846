{{- /* What kbheal needs across the cluster, whichever namespaces it looks after. */}}
{{- define "kbheal.clusterRules" -}}
- apiGroups: [""]
  resources: [nodes, persistentvolumes, namespaces]
  verbs: [get, list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csistoragecapacities, csidrivers, csinodes]
  verbs: [get, list, watch]
{{- /* Only the operator's Deployment names its release. */}}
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
{{- /* Everyone's rebuilds count against the budget. KubeBlocks 0.9 has them in the second group. */}}
- apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
  resources: [opsrequests]
  verbs: [get, list, watch]
{{- /* To tell a proof that cannot be taken from one that is slow. */}}
- apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
  resources: [opsdefinitions]
  verbs: [get]
{{- /* To tell since when the API server has vouched for people's names. */}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  verbs: [list]
{{- if .Values.namespaces }}
{{- /* Everyone's pods take up room on a node. */}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}
{{- if .Values.rights.rebuild }}
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [patch]
{{- end }}
{{- if .Values.rights.nodeFencing }}
- apiGroups: [fence-agents-remediation.medik8s.io, self-node-remediation.medik8s.io]
  resources: [fenceagentsremediationtemplates, selfnoderemediationtemplates]
  verbs: [get]
- apiGroups: [fence-agents-remediation.medik8s.io, self-node-remediation.medik8s.io]
  resources: [fenceagentsremediations, selfnoderemediations]
  verbs: [list, create, patch, delete]
{{- /* To see that someone else is at work on a node. */}}
- apiGroups: [machine-deletion-remediation.medik8s.io]
  resources: [machinedeletionremediations]
  verbs: [list]
{{- end }}
{{- end }}

{{- /* What it needs in each namespace that it looks after. */}}
{{- define "kbheal.namespaceRules" -}}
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
{{- /* For doctor and drill, which warn of one that keeps kbheal from a proof. */}}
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
{{- /* Teams' own policies, which count only where a Delegation says so. */}}
- apiGroups: [kbheal.io]
  resources: [healingpolicies]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if .Values.rights.rebuild }}
- apiGroups: [operations.kubeblocks.io, apps.kubeblocks.io]
  resources: [opsrequests]
  verbs: [create, patch, delete]
{{- /* The operator says only in an Event why a proof's request does not end. */}}
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [delete]
- apiGroups: [dataprotection.kubeblocks.io]
  resources: [restores]
  verbs: [deletecollection]
{{- /* To keep the log archive of a lost last copy from expiring. */}}
- apiGroups: [dataprotection.kubeblocks.io]
  resources: [backups, backups/status]
  verbs: [patch]
{{- /* To stop its archiver, so that a restored database cannot write into it. */}}
- apiGroups: [apps]
  resources: [statefulsets/scale]
  verbs: [patch]
{{- end }}
{{- if .Values.rights.trialClusters }}
{{- /* An admission policy confines these to the trial clusters. */}}
- apiGroups: [apps.kubeblocks.io]
  resources: [clusters]
  verbs: [create, delete]
- apiGroups: [dataprotection.kubeblocks.io]
  resources: [backuppolicies]
  verbs: [patch]
{{- end }}
{{- if or .Values.rights.newBackup .Values.rights.trialClusters }}
- apiGroups: [dataprotection.kubeblocks.io]
  resources: [backups]
  verbs: [create]
{{- end }}
{{- if .Values.rights.logs }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- if .Values.rights.postProvision }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- end }}
{{- if .Values.rights.fence }}
- apiGroups: [apps.kubeblocks.io]
  resources: [components]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "kbheal.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
{{- /* It answers these, and a command that runs in its pod asks them. */}}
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
{{- end }}

{{- define "kbheal.nodeLeaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch, delete]
{{- end }}

{{- define "kbheal.jobRules" -}}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, patch, delete]
{{- end }}

{{- /* An admission policy confines these to placeholders. */}}
{{- define "kbheal.placeholderRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, create, delete]
{{- end }}
