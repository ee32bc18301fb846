# The loss of every replica is one decision, for the replica that led last.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: component-lost-asks-once-and-the-others-follow
spec:
  world:
    clusters:
      - replicas: 2
  timeline:
    - deleteNode: n2
    - deleteNode: n1
    - at: 6m
      writeOff: n1
    - writeOff: n2
      expect:
        db-mysql-0: {verdict: Held, policy: component-lost, holds: [AwaitingApproval]}
        db-mysql-1: {verdict: Held, holds: [NoHealthyPeer]}
    - approve: db-mysql-0
    - at: 1h
      expect:
        db-mysql-0: {verdict: Healed}
        db-mysql-1: {verdict: Healed, attempts: 1}
