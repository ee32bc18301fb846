# Auto runs rebuilds side by side where the operator's release makes that safe. A number only caps what Auto would allow.
# The replicas of a node that is gone are one cause, and every other rebuild is a cause of its own.
apiVersion: kbheal.io/v1alpha1
kind: HealingLimits
metadata:
  name: fleet
spec:
  maxConcurrent: Auto
  maxCausesPerHour: 10
  maxNodesDown: 20%
  outageCooldown: 10m
