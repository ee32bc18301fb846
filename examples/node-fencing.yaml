# A machine that stops answering is switched off through its BMC, and its replicas are then rebuilt with nobody awake.
# It needs medik8s' fence-agents-remediation v0.6.0 or later with the template below, and the chart's rights.nodeFencing.
# Give the template `--action: "off"`. After a reboot, kbheal waits ten minutes for the node to come back.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-fencing
spec:
  mode: Enforce
  # Ahead of the stock policy node-unreachable, which asks a person.
  priority: 10
  when: node.exists && !node.ready && volume.local
  for: 5m
  nodeFencing:
    template:
      apiVersion: fence-agents-remediation.medik8s.io/v1alpha1
      kind: FenceAgentsRemediationTemplate
      namespace: medik8s
      name: power-off
  rebuild:
    from: [Recommended]
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: node-fencing-switches-off-and-rebuilds
spec:
  timeline:
    - cutOffNode: n2
    - at: 5m10s
      expect:
        db-mysql-1: {verdict: Held, holds: [Fencing]}
    - at: 20m
      expect:
        db-mysql-1: {verdict: Healed, force: true}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: node-fencing-asks-when-the-fence-fails
spec:
  world: {fence: Fails}
  timeline:
    - cutOffNode: n2
    - at: 20m
      expect:
        db-mysql-1: {verdict: Held, holds: [AwaitingApproval]}
