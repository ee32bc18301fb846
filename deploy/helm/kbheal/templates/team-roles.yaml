{{- /* A namespace's viewers see its Incidents. Its admins also approve them, and write their own policies. */}}
{{- if ne (toString .Values.teamRoles) "false" }}
{{- $verbs := dict "view" (list "get" "list" "watch") "admin" (list "create" "patch") }}
{{- range $role, $granted := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "kbheal.globalName" $) $role | quote }}
  labels:
    {{- include "kbheal.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [kbheal.io]
    resources: [incidents, postprovisionruns, healingpolicies]
    verbs: {{ toJson $granted }}
  {{- if eq $role "admin" }}
  - apiGroups: [kbheal.io]
    resources: [healingpolicies]
    verbs: [update, delete]
  {{- end }}
{{- end }}
{{- end }}
