# Another machine has taken the node's name, and the instance has not come up on it: the disk is blank.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-replaced
spec:
  mode: Enforce
  when: node.replaced && node.ready && volume.local && !pod.ready
  for: 10m
  rebuild:
    from: [Recommended]
