# The node has been deleted, or is down and tainted out-of-service, and the instance's data was on its disks.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-gone
spec:
  mode: Enforce
  when: node.gone && volume.local
  for: 5m
  rebuild:
    from: [Recommended]
