{{- /* A namespace's viewers see its Incidents. Its admins also answer them, pause their clusters and write their own policies. */}}
{{- if ne (toString .Values.teamRoles) "false" }}
{{- range $role := list "view" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "kbheal.globalName" $) $role | quote }}
  labels:
    {{- include "kbheal.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  {{- if eq $role "view" }}
  - apiGroups: [kbheal.io]
    resources: [incidents, postprovisionruns, healingpolicies, healingpauses]
    verbs: [get, list, watch]
  {{- else }}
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
  {{- end }}
{{- end }}
{{- end }}
