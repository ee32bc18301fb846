{{- /* Refuses what the schema cannot, so that a mistake stops helm rather than the pods. Renders nothing. */}}
{{- $policies := .Values.policies }}
{{- if gt (len (compact (list $policies.files $policies.existingConfigMap $policies.git.repo))) 1 }}
  {{- fail "set only one of policies.files, policies.existingConfigMap and policies.git.repo" }}
{{- end }}
{{- if regexMatch "^https?://[^/]*@" $policies.git.repo }}
  {{- fail "policies.git.repo would show its credentials in the pod: put them in policies.git.httpsSecret" }}
{{- end }}
{{- if and $policies.git.httpsSecret $policies.git.sshSecret }}
  {{- fail "set only one of policies.git.httpsSecret and policies.git.sshSecret" }}
{{- end }}
{{- if hasKey .Values.env "KBHEAL_WEBHOOK_URL" }}
  {{- fail "env.KBHEAL_WEBHOOK_URL would show the URL in the pod: put it in webhook.secret" }}
{{- end }}
{{- with .Values.prometheus }}
  {{- if or (and .url .urlSecret) (and .headers .headersSecret) }}
    {{- fail "set only one of prometheus.url and prometheus.urlSecret, and only one of prometheus.headers and prometheus.headersSecret" }}
  {{- end }}
  {{- range $name, $_ := .headers }}
    {{- if regexMatch "(?i)authorization|cookie" $name }}
      {{- fail (printf "prometheus.headers would show %s in the pod: use prometheus.tokenSecret or prometheus.headersSecret" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if contains "." .Release.Name }}
  {{- fail "the release's name becomes a Service's, so it cannot have a dot" }}
{{- end }}
{{- if and .Values.rights.trialClusters (not (and .Values.rights.rebuild (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version))) }}
  {{- fail "rights.trialClusters needs rights.rebuild, and Kubernetes 1.30 or later for the admission policy that confines it" }}
{{- end }}
{{- if and .Values.rights.spareNodes (not (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version)) }}
  {{- fail "rights.spareNodes needs Kubernetes 1.30 or later for the admission policy that confines it" }}
{{- end }}
{{- range .Values.rights.jobsIn }}
  {{- if and $.Values.namespaces (not (has . $.Values.namespaces)) }}
    {{- fail (printf "rights.jobsIn has %s, which is not one of namespaces" .) }}
  {{- end }}
{{- end }}
{{- range .Values.tolerations }}
  {{- $covers := or (not .key) (has .key (list "node.kubernetes.io/unreachable" "node.kubernetes.io/not-ready")) }}
  {{- if and $covers (has (default "" .effect) (list "" "NoExecute")) }}
    {{- fail "tolerations: this would keep a replica on a dead node. Name a key of your own, and see nodeLossTolerationSeconds" }}
  {{- end }}
{{- end }}

{{- $missing := list }}
{{- range $file, $text := include "kbheal.policyFiles" . | fromJson }}
  {{- range regexSplit "(?m)^---" $text -1 }}
    {{- range include "kbheal.rightsFor" (list $.Values (fromYaml .)) | splitList " " | compact }}
      {{- if not (get $.Values.rights .) }}
        {{- $missing = append $missing (printf "%s needs rights.%s=true" $file .) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if $missing }}
  {{- fail (printf "a policy lacks a right: %s" (uniq $missing | join "; ")) }}
{{- end }}
