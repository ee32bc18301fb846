{{- /* The daemon would make it by itself. As part of the release, Argo CD and Flux watch its health. */}}
{{- if .Values.healingStatus }}
apiVersion: kbheal.io/v1alpha1
kind: HealingStatus
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
spec: {}
{{- end }}
