# Moves every instance off a node whose disk is about to fail, while it still works. The sign is a taint that a person
# has set, or a condition of node-problem-detector.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: failing-disk
spec:
  mode: Enforce
  priority: 5
  when: >-
    node.ready && volume.local && (node.taints.exists(taint, taint.key == 'example.com/failing-disk')
    || node.conditions[?'DiskFailing'].orValue('') == 'True')
  for: 5m
  rebuild:
    from: [Recommended]
    evacuate: true
