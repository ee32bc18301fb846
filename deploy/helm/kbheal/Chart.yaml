apiVersion: v2
name: kbheal
description: Heals KubeBlocks databases by policy. Only observes until it is told otherwise.
version: 0.2.0
appVersion: 0.2.0
keywords: [kubeblocks, database, self-healing]
