# The PersistentVolume object is gone. KubeBlocks cannot rebuild without it, so this holds with
# VolumeObjectMissing and gives you a placeholder to create; node-gone then takes over.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: volume-lost
spec:
  mode: Approve
  when: volume.lost && !pod.ready
  for: 5m
  rebuild:
    from: [Recommended]
