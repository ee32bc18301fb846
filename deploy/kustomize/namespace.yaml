apiVersion: v1
kind: Namespace
metadata:
  name: kbheal
  labels:
    pod-security.kubernetes.io/enforce: restricted
