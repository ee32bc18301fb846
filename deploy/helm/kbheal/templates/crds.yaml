{{- /* Templates, because Helm never upgrades what is in crds/. Deleting a CRD would delete every Incident. */}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- range regexSplit "(?m)^---$" (required "files/crds.yaml is missing" (.Files.Get "files/crds.yaml")) -1 }}
{{- $crd := fromYaml . }}
{{- if $crd }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
