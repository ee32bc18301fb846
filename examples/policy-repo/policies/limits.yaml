# Fewer rebuilds an hour than the default.
apiVersion: kbheal.io/v1alpha1
kind: HealingLimits
metadata:
  name: fleet
spec:
  maxCausesPerHour: 4
