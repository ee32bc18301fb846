# shop-mysql-1 is on n2.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: production-heals-by-itself
spec:
  world:
    clusters:
      - {name: shop, namespace: prod}
  timeline:
    - deleteNode: n2
    - at: 5m
      expect:
        shop-mysql-1: {verdict: Rebuilding, policy: node-gone-prod, from: LatestFullBackup}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: production-does-not-restore-an-old-backup
spec:
  world:
    clusters:
      - {name: shop, namespace: prod, backups: [{age: 8d}]}
  timeline:
    - deleteNode: n2
    - at: 5m
      expect:
        shop-mysql-1: {verdict: Rebuilding, from: NewBackup}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: other-namespaces-wait-for-a-person
spec:
  world:
    clusters:
      - {name: shop, namespace: staging}
  timeline:
    - deleteNode: n2
    - at: 1h
      expect:
        shop-mysql-1: {verdict: Held, policy: node-gone, holds: [AwaitingApproval]}
