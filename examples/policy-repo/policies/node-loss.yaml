# Production heals by itself, from a recent backup or else a new one. Elsewhere a person decides.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-gone-prod
spec:
  mode: Enforce
  priority: 10
  match:
    namespaces: [prod]
  when: node.gone && volume.local
  rebuild:
    from: [LatestFullBackup, NewBackup]
    backup: {maxAge: 7d}
---
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: node-gone
spec:
  mode: Approve
  when: node.gone && volume.local
  rebuild:
    from: [LatestFullBackup]
