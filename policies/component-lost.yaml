# Every replica has lost its disk. A restore brings the database back without its last writes, so a person decides,
# once. The replica that led last is restored, and the other policies then rebuild the rest from it.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: component-lost
spec:
  mode: Approve
  priority: 10
  when: component.replicas > 1 && component.lostReplicas == component.replicas
  for: 5m
  rebuild:
    from: [Recommended]
    allowDataLoss: true
