image: {repository: lab.invalid/kbheal, pullPolicy: Never}
observeOnly: false
rights: {rebuild: true, newBackup: true, trialClusters: true, logs: true, postProvision: true}
nodeSelector: {kb-controller: "true"}
tolerations: [{key: kb-controller, operator: Exists}]
