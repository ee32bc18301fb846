apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata: {name: shop, namespace: scene}
spec:
  clusterDef: redis
  topology: replication
  terminationPolicy: Delete
  componentSpecs:
    - name: redis
      replicas: 3
      resources: &resources
        requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: 500m, memory: 256Mi}
      volumeClaimTemplates: &volumes
        - name: data
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      schedulingPolicy:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {workloads.kubeblocks.io/instance: shop-redis}}
    - name: redis-sentinel
      replicas: 3
      resources: *resources
      volumeClaimTemplates: *volumes
      schedulingPolicy:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {workloads.kubeblocks.io/instance: shop-redis-sentinel}}
