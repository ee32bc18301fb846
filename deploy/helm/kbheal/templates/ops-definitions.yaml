{{- /* The proofs that need a database's password, and the steps. The recipes name them, so all releases of a cluster share them. */}}
{{- if .Values.opsDefinitions.install }}
{{- range $api := list "operations.kubeblocks.io/v1alpha1" "apps.kubeblocks.io/v1alpha1" }}
{{- if $.Capabilities.APIVersions.Has (print $api "/OpsDefinition") }}
{{- range $name, $definition := $.Files.Get "files/ops-definitions.yaml" | fromYaml }}
{{- $pods := $definition.pods | default "Any" }}
{{- $existing := lookup $api "OpsDefinition" "" $name }}
{{- $owner := list }}
{{- range list "name" "namespace" }}
  {{- $owner = append $owner (dig "metadata" "annotations" (print "meta.helm.sh/release-" .) "" $existing) }}
{{- end }}
{{- if or (not $existing) (deepEqual $owner (list $.Release.Name $.Release.Namespace)) }}
{{- $script := print ($.Files.Get "files/proofs/instance.sh") ($.Files.Get (printf "files/proofs/%s.sh" $definition.script)) }}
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: {{ lower $pods }}
      podSelector: {multiPodSelectionPolicy: {{ $pods }}}
  actions:
    {{- range $definition.actions }}
    - name: {{ . }}
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: {{ lower $pods }}
        containerName: {{ quote ($definition.container | default "") }}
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
