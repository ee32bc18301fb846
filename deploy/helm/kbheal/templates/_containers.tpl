{{- /* No user ID is set: both images name their own, and some platforms assign one. */}}
{{- define "kbheal.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "kbheal.daemon" -}}
{{- $git := .Values.policies.git }}
{{- $prometheus := .Values.prometheus | default dict }}
{{- $image := .Values.image -}}
name: kbheal
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository (default .Chart.AppVersion $image.tag) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
args:
  - run
  {{- if .Values.observeOnly }}
  - --observe-only
  {{- end }}
  - --policies={{ include "kbheal.policyPath" . }}
  {{- range .Values.namespaces }}
  - --namespace={{ . }}
  {{- end }}
  - --listen=0.0.0.0:8080
  - --status-listen={{ ternary "0.0.0.0" "127.0.0.1" .Values.statusPage.exposed }}:8081
  - --lease-namespace=$(POD_NAMESPACE)
  - --lease-name={{ include "kbheal.name" . }}
  - --helm-release={{ .Release.Name }}
  - --identity=$(POD_NAME)
  - --operator-namespace={{ .Values.operatorNamespace | default "kb-system" }}
  - --incident-retention={{ .Values.incidentRetention }}
  {{- with .Values.recordRetention }}
  - --record-retention={{ . }}
  {{- end }}
  - --output={{ .Values.logFormat }}
  {{- if .Values.auditLog.enabled }}
  - --audit-log=/var/log/kbheal/{{ if .Values.auditLog.volume }}$(POD_NAME){{ else }}audit{{ end }}.jsonl
  - --audit-log-max-size={{ .Values.auditLog.maxSize }}
  - --audit-log-keep={{ int .Values.auditLog.keep }}
  {{- end }}
  {{- range $prometheus.matchers }}
  - {{ print "--prometheus-match=" . | replace "$" "$$" | toJson }}
  {{- end }}
  {{- range $name, $value := $prometheus.headers }}
  - {{ printf "--prometheus-header=%s: %s" $name $value | replace "$" "$$" | toJson }}
  {{- end }}
  {{- if $prometheus.tokenSecret }}
  - --prometheus-token-file=/etc/kbheal/prometheus/token
  {{- end }}
  {{- if .Values.webhook.secret }}
  - --webhook-format={{ .Values.webhook.format }}
  {{- if .Values.webhook.eachReplica }}
  - --webhook-each-replica
  {{- end }}
  {{- end }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- range $name, $value := mergeOverwrite (dict "RUST_LOG" .Values.logLevel) .Values.env }}
  - name: {{ quote $name }}
    value: {{ replace "$" "$$" $value | toJson }}
  {{- end }}
  {{- with $prometheus.url }}
  - name: KBHEAL_PROMETHEUS_URL
    value: {{ replace "$" "$$" . | toJson }}
  {{- end }}
  {{- with $prometheus.urlSecret }}
  - name: KBHEAL_PROMETHEUS_URL
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
  {{- end }}
  {{- with $prometheus.headersSecret }}
  - name: KBHEAL_PROMETHEUS_HEADERS
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}
  {{- end }}
  {{- with .Values.webhook.secret }}
  - name: KBHEAL_WEBHOOK_URL
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.webhook.key }}}}
  {{- end }}
ports:
  - {name: metrics, containerPort: 8080}
  {{- if .Values.statusPage.exposed }}
  - {name: status, containerPort: 8081}
  {{- end }}
{{- /* Nothing answers until the start-up checks are done, and those take longest when the API server is in trouble. */}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 5
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{ include "kbheal.confinement" . }}
volumeMounts:
  {{- if $git.repo }}
  - {name: git, mountPath: /git, readOnly: true}
  - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  {{- else }}
  - {name: policies, mountPath: /etc/kbheal/policies, readOnly: true}
  {{- end }}
  {{- if $prometheus.tokenSecret }}
  - {name: prometheus, mountPath: /etc/kbheal/prometheus, readOnly: true}
  {{- end }}
  {{- if .Values.auditLog.enabled }}
  - {name: audit, mountPath: /var/log/kbheal}
  {{- end }}
{{- end }}

{{- /* Takes a list of the context, the container's name, and the flag that sets it apart. */}}
{{- define "kbheal.gitSync" -}}
{{- $git := (first .).Values.policies.git -}}
name: {{ index . 1 }}
image: {{ quote $git.image }}
args:
  - {{ print "--repo=" $git.repo | toJson }}
  - --ref={{ $git.ref }}
  - --root=/git/root
  - --link=current
  - --period={{ $git.period }}
  - {{ last . }}
  {{- if $git.sshSecret }}
  - --ssh-key-file=/etc/git-secret/ssh-privatekey
  - --ssh-known-hosts-file=/etc/git-secret/known_hosts
  {{- end }}
{{- with $git.httpsSecret }}
env:
  - name: GITSYNC_USERNAME
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: username}}
  - name: GITSYNC_PASSWORD
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}
{{- end }}
resources:
  {{- toYaml $git.resources | nindent 2 }}
{{ include "kbheal.confinement" . }}
volumeMounts:
  - {name: git, mountPath: /git}
  - {name: git-home, mountPath: /tmp}
  {{- if $git.sshSecret }}
  - {name: git-secret, mountPath: /etc/git-secret, readOnly: true}
  {{- end }}
{{- end }}
