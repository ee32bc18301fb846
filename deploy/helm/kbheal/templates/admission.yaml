{{- /* Has the API server vouch for the names in kbheal's records. Kubernetes has these kinds from 1.30. */}}
{{- if and (ne (toString .Values.admissionPolicy) "false") (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "kbheal.%s.%s" .Release.Namespace .Release.Name }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kbheal.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources:
          - incidents
          - postprovisionruns
          - healingpauses
          - directives
          - copyaccounts
          - incidents/status
          - postprovisionruns/status
          - healingpauses/status
          - inquiries/status
  variables:
    - name: user
      expression: request.userInfo.username
    - name: spec
      expression: dyn(object.spec)
    - name: old
      expression: "oldObject == null ? dyn({}) : dyn(oldObject.spec)"
    # The fields of the spec that this write adds, changes or removes.
    - name: changed
      expression: >-
        variables.spec.filter(f, !(f in variables.old) || variables.old[f] != variables.spec[f])
        + variables.old.filter(f, !(f in variables.spec))
  validations:
    - expression: >-
        ['approval', 'request', 'refusal', 'retry', 'release'].all(f,
          !(f in variables.changed && f in variables.spec) || variables.spec[f].by == variables.user)
      reason: Forbidden
      messageExpression: &own-name "'sign with your own name, which is ' + variables.user"
    # An order's author is whoever last changed it. To take it back changes only undoneBy.
    - expression: >-
        !('by' in variables.spec) || variables.spec.by == variables.user
        || variables.changed.all(f, f == 'undoneBy' && f in variables.spec)
        || (variables.spec.by == 'kbheal' && 'action' in variables.spec
            && variables.spec.action in ['KeepPause', 'KeepLoss', 'Fence'])
      # kbheal tries this rule to see that it is in force, and a 403 would look like an intruder in the audit log.
      reason: Invalid
      messageExpression: *own-name
    - expression: >-
        !('undoneBy' in variables.changed && 'undoneBy' in variables.spec) || variables.spec.undoneBy == variables.user
      reason: Forbidden
      messageExpression: *own-name
    - expression: >-
        !('orders' in variables.spec) || variables.spec.orders.all(order,
          order.by == variables.user || ('orders' in variables.old && order in variables.old.orders))
      reason: Forbidden
      messageExpression: *own-name
    - expression: >-
        !('refusal' in variables.old) || 'refusal' in variables.spec
        || ['approval', 'request'].exists(f, f in variables.changed && f in variables.spec)
      reason: Forbidden
      message: a refusal is lifted only by an approval or a request, which goes on record
    # kbheal tells a new word from one that it has recorded by its time.
    - expression: >-
        oldObject == null || !has(oldObject.status) || ['approval', 'refusal', 'retry', 'release'].all(f,
          !(f in variables.changed && f in variables.spec && (f + 'Seen') in dyn(oldObject.status))
          || timestamp(variables.spec[f].at) != timestamp(dyn(oldObject.status)[f + 'Seen']))
      reason: Forbidden
      message: that time has been recorded already, so sign with the present one
    # Whoever may write the auditor's records may write these, too. A role with `*` in one namespace may not.
    - expression: >-
        !has(request.subResource) || request.subResource != 'status'
        || authorizer.group('kbheal.io').resource('rebuildrecords').check('patch').allowed()
      reason: Forbidden
      message: only kbheal writes this status
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kbheal.labels" . | nindent 4 }}
    kbheal.io/vouches-for: names
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
