{{- /* The daemon would make it by itself. As part of the release, Argo CD and Flux watch its health. */}}
{{- if .Values.healingStatus }}
apiVersion: kbheal.io/v1alpha1
kind: HealingStatus
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
{{- /* The daemon hashes the files that it reads in the same way. */}}
{{- $checksums := "" }}
{{- range $name, $text := include "kbheal.policyFiles" . | fromJson }}
  {{- if not (regexMatch "(?i)^kustomization\\.[a-z]+$" $name) }}
    {{- $checksums = printf "%s%s  %s\n" $checksums (sha256sum $text) $name }}
  {{- end }}
{{- end }}
spec: {{ empty $checksums | ternary dict (dict "filesHash" (sha256sum $checksums)) | toJson }}
{{- end }}
