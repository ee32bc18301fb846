{{- /* The proofs that need a database's password. The recipes name them, so all releases of a cluster share them. */}}
{{- if .Values.opsDefinitions.install }}
{{- $actions := dict "mysql" (list "connect" "recoverable" "replication") "redis" (list "connect" "replication") }}
{{- range $api := list "operations.kubeblocks.io/v1alpha1" "apps.kubeblocks.io/v1alpha1" }}
{{- if $.Capabilities.APIVersions.Has (print $api "/OpsDefinition") }}
{{- /* No container's name means the first, as the name differs among the relatives of Redis. */}}
{{- range $engine, $container := dict "mysql" "mysql" "redis" "" }}
{{- $name := print "kbheal-" $engine }}
{{- $existing := lookup $api "OpsDefinition" "" $name }}
{{- $owner := list }}
{{- range list "name" "namespace" }}
  {{- $owner = append $owner (dig "metadata" "annotations" (print "meta.helm.sh/release-" .) "" $existing) }}
{{- end }}
{{- if or (not $existing) (deepEqual $owner (list $.Release.Name $.Release.Namespace)) }}
{{- $script := print ($.Files.Get "files/proofs/instance.sh") ($.Files.Get (printf "files/proofs/%s.sh" $engine)) }}
{{- $script = regexReplaceAll "(?m)^ *(#.*)?\n" $script "" }}
---
apiVersion: {{ $api }}
kind: OpsDefinition
metadata:
  name: {{ $name }}
  labels:
    {{- include "kbheal.labels" $ | nindent 4 }}
spec:
  parametersSchema:
    openAPIV3Schema:
      type: object
      required: [INSTANCE]
      properties:
        INSTANCE:
          description: The name of the pod to judge.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod. Without it the action connect fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: any
      podSelector: {multiPodSelectionPolicy: Any}
  actions:
    {{- range get $actions $engine }}
    - name: {{ . }}
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: {{ quote $container }}
        command:
          - bash
          - -c
          {{- /* The kubelet halves each $$, and would otherwise put a request's parameters into the script. */}}
          - |
            {{- replace "$" "$$" $script | trim | nindent 12 }}
          - {{ $name }}
          - {{ . }}
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
