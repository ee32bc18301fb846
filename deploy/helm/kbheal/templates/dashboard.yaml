{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kbheal.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kbheal.labelsWith" (list . .Values.monitoring.dashboard.labels) | nindent 4 }}
data:
  kbheal.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
