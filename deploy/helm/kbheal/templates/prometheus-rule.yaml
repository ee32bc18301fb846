{{- $rules := .Values.monitoring.rules }}
{{- if $rules.enabled }}
{{- /* The operator names the job after the Service. Each release alerts on its own pods only. */}}
{{- $ours := printf "job=%q, namespace=%q" (include "kbheal.name" .) .Release.Namespace }}
{{- $disabled := concat $rules.disabled (ternary (list "KbhealNoStandby") list (lt (int .Values.replicas) 2)) }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $known := list }}
{{- range $group := $spec.groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- $known = append $known .alert }}
    {{- $_ := set . "expr" (replace "job=\"kbheal\"" $ours .expr) }}
    {{- $_ := set .annotations "runbook_url" (replace "docs/tasks/alerts.md" $rules.runbookUrl .annotations.runbook_url) }}
    {{- if not (has .alert $disabled) }}{{ $kept = append $kept . }}{{ end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range $rules.disabled }}
  {{- if not (has . $known) }}
    {{- fail (printf "monitoring.rules.disabled: there is no alert %q. Choose from: %s" . (join ", " $known)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kbheal.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kbheal.labelsWith" (list . $rules.labels) | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
