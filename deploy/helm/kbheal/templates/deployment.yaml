{{- $git := .Values.policies.git -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- /* A surge would need a spare node. This way one old replica goes on healing if the new ones cannot start. */}}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "kbheal.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kbheal.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "kubectl.kubernetes.io/default-container" "kbheal") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kbheal.name" . }}
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if and .Values.auditLog.enabled .Values.auditLog.volume .Values.auditLog.fsGroup }}
        fsGroup: {{ int .Values.auditLog.fsGroup }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "kbheal.labels" . | nindent 18 }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    {{- include "kbheal.labels" . | nindent 20 }}
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - key: node.kubernetes.io/{{ . }}
          operator: Exists
          effect: NoExecute
          tolerationSeconds: {{ int $.Values.nodeLossTolerationSeconds }}
        {{- end }}
        {{- with .Values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $git.repo }}
      {{- /* The token is mounted by hand, so that git-sync does not get kbheal's rights. */}}
      automountServiceAccountToken: false
      initContainers:
        - {{ include "kbheal.gitSync" (list . "git-clone" "--one-time") | indent 10 | trim }}
      {{- end }}
      containers:
        - {{ include "kbheal.daemon" . | indent 10 | trim }}
        {{- if $git.repo }}
        - {{ include "kbheal.gitSync" (list . "git-sync" "--max-failures=-1") | indent 10 | trim }}
        {{- end }}
      volumes:
        {{- if $git.repo }}
        - {name: git, emptyDir: {}}
        - {name: git-home, emptyDir: {}}
        {{- with $git.sshSecret }}
        - {name: git-secret, secret: {secretName: {{ quote . }}}}
        {{- end }}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- else }}
        - name: policies
          configMap:
            name: {{ .Values.policies.existingConfigMap | default (print (include "kbheal.name" .) "-policies") | quote }}
        {{- end }}
        {{- /* Optional, so that a missing token raises an alert and does not keep the pod from healing. */}}
        {{- with (.Values.prometheus).tokenSecret }}
        - {name: prometheus, secret: {secretName: {{ quote . }}, optional: true, items: [{key: token, path: token}]}}
        {{- end }}
        {{- if .Values.auditLog.enabled }}
        - {{ merge (dict "name" "audit") (.Values.auditLog.volume | default (dict "emptyDir" dict)) | toJson }}
        {{- end }}
