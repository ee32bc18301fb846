{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "kbheal.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kbheal.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "kbheal.labels" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ $monitor.interval }}}
{{- end }}
