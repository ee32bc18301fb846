# The node has stopped answering and nobody has deleted it: the usual end of a bare-metal machine.
# It may only be cut off, with the database still running. Make sure that it is off before you approve.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-unreachable
spec:
  mode: Approve
  when: node.exists && !node.ready && !node.gone && volume.local
  for: 15m
  rebuild:
    from: [Recommended]
    force: true
