# The defaults, spelled out, except for maxConcurrent, whose default is 1. Auto runs rebuilds side by side where the
# operator's release makes that safe. A number only caps what Auto would allow.
apiVersion: kbheal.io/v1alpha1
kind: HealingLimits
metadata:
  name: fleet
spec:
  maxConcurrent: Auto
  maxPerHour: 10
  maxNodesDown: 20%
  outageCooldown: 10m
