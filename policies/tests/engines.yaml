# Recommended means something else for each engine.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: postgresql-clones-its-primary-whatever-backup-there-is
spec:
  world:
    clusters:
      - component: postgresql
  timeline:
    - deleteNode: n2
    - at: 15m
      expect:
        db-postgresql-1: {verdict: Healed, from: Replica, proven: true}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: a-stale-mysql-replica-is-rebuilt-from-a-new-backup
spec:
  world:
    clusters:
      - proofOutcomes: [Fails]
  timeline:
    - deleteNode: n3
    - at: 2h
      expect:
        db-mysql-2: {verdict: Rebuilding, from: LatestFullBackup, attempts: 1}
    - at: 3h
      expect:
        db-mysql-2: {verdict: Healed, from: NewBackup, force: true, attempts: 2, proven: true}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: a-replica-that-no-source-mends-is-never-healed
spec:
  world:
    clusters:
      - proofOutcomes: [Fails, Fails]
  timeline:
    - deleteNode: n3
    - at: 12h
      expect:
        db-mysql-2: {verdict: Unverified, holds: [ProofFailed], attempts: 2}
---
# The operator backs up the first secondary by name, which here is the stale one.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: no-backup-is-taken-from-a-stale-replica
spec:
  world:
    clusters:
      - proofOutcomes: [Fails]
  timeline:
    - deleteNode: n2
    - at: 3h
      expect:
        db-mysql-1: {verdict: Unverified, holds: [ProofFailed], attempts: 1}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: a-proof-that-cannot-be-taken-leaves-it-unproven
spec:
  world:
    clusters:
      - proofOutcomes: [CannotBeTaken]
  timeline:
    - deleteNode: n2
    - at: 3h
      expect:
        db-mysql-1: {verdict: Healed, proven: false}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: a-kafka-broker-waits-for-an-approval-if-its-check-says-no
spec:
  world:
    clusters:
      - {component: kafka-broker, backups: [], stepOutcomes: {check: Fails}}
  timeline:
    - deleteNode: n2
    - at: 6m
      expect:
        db-kafka-broker-1: {verdict: Held, holds: [AwaitingApproval]}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: an-etcd-member-joins-again-unless-its-check-says-no
spec:
  world:
    clusters:
      - {name: sound, component: etcd, nodes: [n1, n2, n3]}
      - {name: shaky, component: etcd, nodes: [n1, n2, n3], stepOutcomes: {check: Fails}}
  timeline:
    - deleteNode: n2
    - at: 30m
      expect:
        sound-etcd-1: {verdict: Healed, proven: true}
        shaky-etcd-1: {verdict: Held, holds: [AwaitingApproval]}
