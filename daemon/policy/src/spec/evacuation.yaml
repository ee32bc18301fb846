apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata: {name: kbheal.evacuate}
spec:
  mode: Enforce
  when: node.evacuating && node.ready && volume.local
  for: 0s
  rebuild: {from: [Recommended], evacuate: true, force: true}
