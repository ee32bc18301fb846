apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kbheal.labels" . | nindent 6 }}
