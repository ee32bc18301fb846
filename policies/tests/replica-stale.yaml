apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: replica-stale-is-rebuilt
spec:
  world:
    clusters:
      - {component: postgresql}
  timeline:
    - stopReplicating: db-postgresql-1
    - at: 29m
      expect:
        db-postgresql-1: {verdict: Waiting, policy: replica-stale}
    - at: 33m
      expect:
        db-postgresql-1: {verdict: Rebuilding, from: Replica, force: true}
    - at: 45m
      expect:
        db-postgresql-1: {verdict: Healed, proven: true}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: replica-stale-holds-when-all-are-stale
spec:
  world:
    clusters:
      - {component: postgresql}
  timeline:
    - stopReplicating: db-postgresql-1
    - stopReplicating: db-postgresql-2
    - at: 1h
      expect:
        db-postgresql-1: {verdict: Held, holds: [MassOutage]}
    - recover: db-postgresql-1
    - recover: db-postgresql-2
    - at: 1h3m
      expect:
        db-postgresql-1: {verdict: Recovered, attempts: 0}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: an-evacuation-needs-no-policy
spec:
  world:
    clusters:
      - {component: postgresql}
      - {name: solo, nodes: [n1]}
  timeline:
    - evacuate: n1
    - at: 15m
      expect:
        db-postgresql-0: {verdict: Healed, proven: true}
        solo-mysql-0: {verdict: Held, holds: [InstanceHealthy]}
    - cancelEvacuation: n1
      expect:
        solo-mysql-0: {verdict: Healthy}
