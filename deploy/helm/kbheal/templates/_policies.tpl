{{- define "kbheal.policyPath" -}}
{{- $git := .Values.policies.git }}
{{- if $git.repo }}{{ clean (print "/git/root/current/" $git.path) }}{{ else }}/etc/kbheal/policies{{ end }}
{{- end }}

{{- /* The policy files that the chart itself supplies, as a JSON map of name to text. */}}
{{- define "kbheal.policyFiles" -}}
{{- $files := dict }}
{{- if not (or .Values.policies.existingConfigMap .Values.policies.git.repo) }}
  {{- range .Values.policies.stock }}
    {{- $text := $.Files.Get (printf "files/policies/%s.yaml" .) }}
    {{- if not $text }}
      {{- $known := list }}
      {{- range $path, $_ := $.Files.Glob "files/policies/*.yaml" }}
        {{- $known = append $known (base $path | trimSuffix ".yaml") }}
      {{- end }}
      {{- fail (printf "policies.stock: there is no stock policy %q. Choose from: %s" . (join ", " $known)) }}
    {{- end }}
    {{- $_ := set $files (printf "%s.yaml" .) $text }}
  {{- end }}
  {{- $files = mergeOverwrite $files .Values.policies.files }}
  {{- if not $files }}
    {{- fail "there are no policies: set policies.stock, policies.files, policies.existingConfigMap or policies.git.repo" }}
  {{- end }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{- /* The switches under `rights` that one policy document needs, as words. Takes a list of the values and it. */}}
{{- define "kbheal.rightsFor" -}}
{{- $values := first . }}
{{- $kind := (last .).kind | toString }}
{{- $spec := (last .).spec }}
{{- if kindIs "map" $spec }}
  {{- $acts := and (not $values.observeOnly) (has (toString $spec.mode) (list "Approve" "Enforce")) }}
  {{- if or $spec.logMatches $spec.logShows }} logs{{ end }}
  {{- if and $acts (eq $kind "HealingPolicy") }} rebuild
    {{- if contains "\"NewBackup\"" (toJson $spec.rebuild) }} newBackup{{ end }}
    {{- if contains "\"PointInTime\"" (toJson $spec.rebuild) }} trialClusters{{ end }}
    {{- if $spec.nodeFencing }} nodeFencing{{ end }}
  {{- end }}
  {{- if and (not $values.observeOnly) (eq $kind "HealingLimits") (kindIs "map" $spec.spareNodes) }} spareNodes
    {{- if ne (toString $spec.spareNodes.namespace) (include "kbheal.spareNamespace" (dict "Values" $values)) }}
      {{- fail (printf "spareNodes.namespace is %v, so set spareNodeNamespace to that" $spec.spareNodes.namespace) }}
    {{- end }}
  {{- end }}
  {{- if and $acts (eq $kind "RestoreTest") }} trialClusters{{ end }}
  {{- if and $acts (eq $kind "PostProvisionPolicy") }}
    {{- /* Jobs mean KubeBlocks 0.9, which has no sidecar to call or to read the log of. */}}
    {{- if not $values.rights.jobsIn }} postProvision{{ end }}
    {{- if regexMatch "OperatorFailure|Provision" (toJson $spec.triggers) }} fence
      {{- if not $values.rights.jobsIn }} logs{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
