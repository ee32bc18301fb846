{{- if .Values.rights.spareNodes }}
{{- $spare := include "kbheal.spareNamespace" . }}
{{- $name := printf "kbheal-placeholder.%s" $spare }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
description: The lowest priority for which Cluster Autoscaler adds a node. Any ordinary pod preempts it.
value: -10
preemptionPolicy: Never
---
{{- /* Whoever can create any pod can read the Secrets of its namespace, and use its ServiceAccounts. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote $spare }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [pods]}
  matchConditions:
    - name: is-kbheal
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "kbheal.name" .) | toJson }}
  variables:
    - name: pod
      expression: "object == null ? oldObject : object"
  validations:
    - expression: has(variables.pod.metadata.labels) && 'kbheal.io/placeholder' in variables.pod.metadata.labels
      reason: Forbidden
      message: kbheal may only touch its own placeholders
    - expression: >-
        request.operation != 'CREATE' || (
          object.spec.?priorityClassName.orValue('') == {{ toJson $name }} && object.spec.?serviceAccountName.orValue('default') == 'default'
          && !has(object.spec.volumes) && !has(object.spec.initContainers) && !has(object.spec.nodeName)
          && !has(object.spec.hostNetwork) && !has(object.spec.hostPID) && !has(object.spec.hostIPC)
          && object.spec.?securityContext.?runAsNonRoot.orValue(false)
          && size(object.spec.containers) == 1 && object.spec.containers.all(it,
            !has(it.command) && !has(it.args) && !has(it.env) && !has(it.envFrom) && !has(it.ports) && !has(it.lifecycle)
            && !it.?securityContext.?allowPrivilegeEscalation.orValue(true)
            && it.?securityContext.?runAsNonRoot.orValue(true)))
      reason: Forbidden
      message: a placeholder has the lowest priority, no privileges, and no volumes, variables or commands
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
