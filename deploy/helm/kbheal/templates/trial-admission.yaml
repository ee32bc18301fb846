{{- /* RBAC cannot say which Clusters kbheal may create and delete. Without the right, the policy would have nothing to do. */}}
{{- if .Values.rights.trialClusters }}
{{- $name := printf "kbheal-trials.%s.%s" .Release.Namespace .Release.Name }}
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
      - {apiGroups: [apps.kubeblocks.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [clusters]}
      - {apiGroups: [dataprotection.kubeblocks.io], apiVersions: ["*"], operations: [UPDATE], resources: [backuppolicies]}
  variables:
    - name: isKbheal
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "kbheal.name" .) | toJson }}
    - name: subject
      expression: "object == null ? oldObject : object"
    - name: hasName
      expression: variables.subject.metadata.name.startsWith('kbtrial-')
    - name: isCluster
      expression: request.resource.resource == 'clusters'
    - name: hasLabel
      expression: has(variables.subject.metadata.labels) && 'kbheal.io/trial' in variables.subject.metadata.labels
  validations:
    - expression: "!variables.isKbheal || (variables.hasName && (variables.hasLabel || !variables.isCluster))"
      reason: Forbidden
      message: kbheal may only touch its own trial clusters
    - expression: >-
        !variables.isKbheal || !variables.isCluster || request.operation != 'CREATE' || (
          object.spec.terminationPolicy == 'Delete' && !has(object.spec.services) && !has(object.spec.shardings)
          && size(object.spec.componentSpecs) == 1 && object.spec.componentSpecs.all(it,
            it.replicas == 1 && !has(it.services) && !has(it.serviceRefs) && !has(it.volumes) && !has(it.instances)
            && !has(it.systemAccounts) && !has(it.serviceAccountName) && !has(it.labels)
            && (!has(it.env) || it.env.all(one, one.name.startsWith('KBHEAL_') && !has(one.valueFrom)))))
      reason: Forbidden
      message: a trial cluster has one replica, and no Services, labels, volumes, accounts or Secrets of others
    # Another release of kbheal has the same right, and writes the auditor's records too.
    - expression: >-
        !variables.isCluster || !variables.hasName || !variables.hasLabel || request.operation == 'DELETE'
        || (oldObject != null && has(oldObject.metadata.labels) && 'kbheal.io/trial' in oldObject.metadata.labels)
        || authorizer.group('kbheal.io').resource('rebuildrecords').check('patch').allowed()
      reason: Forbidden
      message: only kbheal makes a Cluster a trial, which it then deletes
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
