{{- define "kbheal.name" -}}
{{ if hasPrefix "kbheal" .Release.Name }}{{ .Release.Name }}{{ else }}kbheal-{{ .Release.Name }}{{ end }}
{{- end }}

{{- /* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "kbheal.globalName" -}}
{{ include "kbheal.name" . }}{{ if ne .Release.Namespace "kbheal" }}:{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "kbheal.labels" -}}
app.kubernetes.io/name: kbheal
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- /* Takes a list of the context and the user's labels. Ours win, since selectors depend on them. */}}
{{- define "kbheal.labelsWith" -}}
{{ merge (include "kbheal.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{- define "kbheal.metadata" -}}
name: {{ include "kbheal.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "kbheal.labels" . | nindent 2 }}
{{- end }}

{{- define "kbheal.spareNamespace" -}}
{{ .Values.spareNodeNamespace | default "kbheal-spare" }}
{{- end }}
