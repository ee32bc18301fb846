# The replica is Ready, but has failed its recipe's proof for half an hour: it no longer replicates. A proof that cannot
# be taken is unknown, and starts nothing.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: replica-stale
spec:
  mode: Enforce
  priority: -20
  when: pod.ready && node.ready && !pod.passesProof
  for: 30m
  rebuild:
    from: [Recommended]
    allowReady: true
