# The only replica has lost its disk. A restore brings the database back without the writes since the backup,
# so a person decides. A logical dump qualifies here too.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: last-copy
spec:
  mode: Approve
  priority: 10
  when: node.gone && volume.local && component.replicas == 1
  for: 5m
  rebuild:
    from: [Recommended]
    allowDataLoss: true
