apiVersion: v2
name: kbheal
description: Heals KubeBlocks databases by policy. Only observes until it is told otherwise.
version: 0.1.0
appVersion: 0.1.0
keywords: [kubeblocks, database, self-healing]
