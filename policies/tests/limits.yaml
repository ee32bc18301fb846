# Four clusters on twelve nodes: a-mysql-0 is on n1, b-mysql-0 on n4, and so on.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: limits-allow-one-rebuild-at-a-time
spec:
  world:
    nodes: 12
    clusters: [{name: a}, {name: b}, {name: c}, {name: d}]
  timeline:
    - deleteNode: n1
    - at: 1m
      deleteNode: n5
    - at: 6m
      expect:
        a-mysql-0: {verdict: Rebuilding}
        b-mysql-1: {verdict: Held, holds: [Budget]}
    - at: 18m
      expect:
        a-mysql-0: {verdict: Healed}
        b-mysql-1: {verdict: Rebuilding}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: limits-hold-everything-when-a-zone-is-lost
spec:
  world:
    nodes: 12
    clusters: [{name: a}, {name: b}, {name: c}, {name: d}]
  timeline:
    - deleteZone: b
    - at: 30m
      expect:
        a-mysql-1: {verdict: Held, holds: [MassOutage]}
        d-mysql-1: {verdict: Held, holds: [MassOutage]}
    - restoreZone: b
      expect:
        a-mysql-1: {verdict: Recovered}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: limits-rebuild-side-by-side-once-lost-nodes-are-written-off
spec:
  world:
    kubeBlocks: "1.2"
    nodes: 12
    clusters: [{name: a}, {name: b}, {name: c}, {name: d}]
  timeline:
    - deleteNode: n1
    - deleteNode: n5
    - deleteNode: n9
    - at: 30m
      expect:
        a-mysql-0: {verdict: Held, holds: [MassOutage]}
    - writeOff: n1
      expect:
        a-mysql-0: {verdict: Rebuilding}
        b-mysql-1: {verdict: Rebuilding}
        c-mysql-2: {verdict: Rebuilding}
---
# Each cluster has one instance on n1. KubeBlocks 1.0 swaps one volume at a time, and the copies then overlap.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: limits-bring-a-full-node-back-in-one-rebuild
spec:
  world:
    nodes: 3
    clusters:
      - {name: a, component: postgresql, nodes: [n1, n2]}
      - {name: b, component: postgresql, nodes: [n1, n2]}
      - {name: c, component: postgresql, nodes: [n1, n2]}
      - {name: d, component: postgresql, nodes: [n1, n2]}
      - {name: e, component: postgresql, nodes: [n1, n2]}
      - {name: f, component: postgresql, nodes: [n1, n2]}
      - {name: g, component: postgresql, nodes: [n1, n2]}
      - {name: h, component: postgresql, nodes: [n1, n2]}
      - {name: i, component: postgresql, nodes: [n1, n2]}
      - {name: j, component: postgresql, nodes: [n1, n2]}
      - {name: k, component: postgresql, nodes: [n1, n2]}
      - {name: l, component: postgresql, nodes: [n1, n2]}
  timeline:
    - deleteNode: n1
    - at: 16m
      expect:
        a-postgresql-0: {verdict: Healed}
        b-postgresql-0: {verdict: Healed}
        c-postgresql-0: {verdict: Healed}
        d-postgresql-0: {verdict: Healed}
        e-postgresql-0: {verdict: Healed}
        f-postgresql-0: {verdict: Healed}
        g-postgresql-0: {verdict: Healed}
        h-postgresql-0: {verdict: Healed}
        i-postgresql-0: {verdict: Healed}
        j-postgresql-0: {verdict: Healed}
        k-postgresql-0: {verdict: Healed}
        l-postgresql-0: {verdict: Healed}
