{{- with include "kbheal.policyFiles" . | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kbheal.name" $ }}-policies
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "kbheal.labels" $ | nindent 4 }}
data:
  {{- range $name, $text := . }}
  {{- if hasKey $.Values.policies.files $name }}
  {{- /* Only as JSON does every byte get through Helm, which trims manifests and drops the words "no value". */}}
  {{ quote $name }}: {{ toJson $text }}
  {{- else }}
  {{ $name }}: |
    {{- regexReplaceAll "(?m)^ +$" (trim $text | nindent 4) "" }}
  {{- end }}
  {{- end }}
{{- end }}
