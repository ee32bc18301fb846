{{- $name := include "kbheal.name" . }}
{{- $global := include "kbheal.globalName" . }}
{{- $clusterRules := include "kbheal.clusterRules" . }}
{{- $namespaceRules := include "kbheal.namespaceRules" . }}
{{- if not .Values.namespaces }}
  {{- $clusterRules = printf "%s\n%s" $clusterRules $namespaceRules }}
{{- end }}
{{- $grants := list (dict "name" $global "rules" $clusterRules) }}
{{- $grants = append $grants (dict "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "kbheal.leaseRules" .)) }}
{{- range .Values.namespaces }}
  {{- $grants = append $grants (dict "name" $global "namespace" . "rules" $namespaceRules) }}
{{- end }}
{{- $nodeLeases := .Values.nodeLeaseNamespace | default "medik8s-leases" }}
{{- if .Values.rights.nodeFencing }}
  {{- $grants = append $grants (dict "name" (print $global ":node-leases") "namespace" $nodeLeases "rules" (include "kbheal.nodeLeaseRules" .)) }}
{{- end }}
{{- $spare := include "kbheal.spareNamespace" . }}
{{- if .Values.rights.spareNodes }}
  {{- $grants = append $grants (dict "name" (print $global ":placeholders") "namespace" $spare "rules" (include "kbheal.placeholderRules" .)) }}
{{- end }}
{{- range .Values.rights.jobsIn }}
  {{- $grants = append $grants (dict "name" (print $global ":jobs") "namespace" . "rules" (include "kbheal.jobRules" $)) }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
{{- /* Only NodeHealthCheck and its kin create it, and they may come later. */}}
{{- if and .Values.rights.nodeFencing (not (lookup "v1" "Namespace" "" $nodeLeases)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $nodeLeases }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- if and .Values.rights.spareNodes (ne $spare .Release.Namespace) (not (lookup "v1" "Namespace" "" $spare)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $spare }}
  labels: {pod-security.kubernetes.io/enforce: restricted}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- range $grants }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := set (omit . "rules") "labels" (include "kbheal.labels" $ | fromYaml) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
