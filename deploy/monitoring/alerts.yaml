# Prometheus rules for a scrape job named kbheal. Both replicas report the whole fleet, hence max; a counter counts
# only one replica's own work, hence sum. The label namespace is kbheal's own, and database_namespace is the database's.
groups:
  - name: kbheal-databases
    rules:
      - alert: KbhealRebuildUnverified
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="RebuildUnverified"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A rebuild cannot be vouched for. Check its data.
          runbook_url: docs/tasks/alerts.md#kbhealrebuildunverified
      - alert: KbhealProofNotTaken
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="ProofNotTaken"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Rebuilt replicas whose proof cannot be taken: {{ $value }}. Check their data."
          runbook_url: docs/tasks/alerts.md#kbhealproofnottaken
      - alert: KbhealStalePrimary
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="StalePrimary"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Primaries that are known to be stale: {{ $value }}. Newer rows are on other volumes."
          runbook_url: docs/tasks/alerts.md#kbhealstaleprimary
      - alert: KbhealStaleReplica
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="StaleReplica"}) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "Ready replicas that fail their proof: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealstalereplica
      - alert: KbhealKeptVolumeInReach
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="KeptVolumeInReach"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Old volumes on Ready nodes that may hold rows which are nowhere else: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealkeptvolumeinreach
      - alert: KbhealArchiveAtRisk
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="ArchiveAtRisk"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Log archives of lost last copies that the operator may delete: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealarchiveatrisk
      - alert: KbhealNoBackupSinceRestore
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="NoBackupSinceRestore"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Restored databases that have no full backup since: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealnobackupsincerestore
      - alert: KbhealRestoreTestFailed
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="RestoreTestFailed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Databases whose backup has failed its restore test: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealrestoretestfailed
      - alert: KbhealRestoreTestOverdue
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="RestoreTestOverdue"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Databases whose restore test is a day overdue: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealrestoretestoverdue
      - alert: KbhealArchivingStopped
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="ArchivingStopped"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Restored databases whose log archive is still pinned: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealarchivingstopped
      - alert: KbhealPauseOverdue
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="PauseOverdue"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pauses that have outlived their time: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealpauseoverdue
      - alert: KbhealRebuildFailed
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="RebuildFailed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A rebuild has failed in the last 30 minutes.
          runbook_url: docs/tasks/alerts.md#kbhealrebuildfailed
      - alert: KbhealAwaitingApproval
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="AwaitingApproval"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Rebuilds that wait for approval: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealawaitingapproval
      - alert: KbhealHeldTooLong
        expr: >-
          max by (namespace, job, database_namespace, database_cluster, reason)
          (kbheal_database_troubles{job="kbheal", trouble="HeldTooLong"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Rebuilds held by {{ $labels.reason }} for over 30 minutes: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealheldtoolong
      - alert: KbhealMassOutage
        expr: max by (namespace, job) (kbheal_outage{job="kbheal"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Many nodes are down, so nothing is healed.
          runbook_url: docs/tasks/alerts.md#kbhealmassoutage
      - alert: KbhealStuck
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="Stuck"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Steps that kbheal cannot take: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealstuck
      - alert: KbhealObjectUnreadable
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="ObjectUnreadable"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Objects that kbheal cannot decode: {{ $value }}. What depends on them is not healed."
          runbook_url: docs/tasks/alerts.md#kbhealobjectunreadable
      - alert: KbhealWouldRebuild
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="WouldRebuild"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Instances that need a rebuild, but are only observed: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealwouldrebuild
      - alert: KbhealInstanceUnmatched
        expr: >-
          max by (namespace, job, database_namespace, database_cluster)
          (kbheal_database_troubles{job="kbheal", trouble="InstanceUnmatched"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Instances unhealthy for over 15 minutes that no policy matches: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealinstanceunmatched
      - alert: KbhealInstanceUnhealable
        expr: >-
          max by (namespace, job, database_namespace, database_cluster, reason)
          (kbheal_database_troubles{job="kbheal", trouble="InstanceUnhealable"}) > 0
        # Every rolling update and new cluster passes through this state.
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Instances that {{ $labels.reason }} would keep from being healed if their node died: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealinstanceunhealable
      - alert: KbhealPostProvisionStuck
        expr: >-
          max by (namespace, job, database_namespace, database_cluster, phase)
          (kbheal_database_troubles{job="kbheal", trouble="PostProvisionStuck"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "postProvision actions that are {{ $labels.phase }}: {{ $value }}."
          runbook_url: docs/tasks/alerts.md#kbhealpostprovisionstuck

  - name: kbheal-daemon
    rules:
      - alert: KbhealDown
        expr: absent(kbheal_leader{job="kbheal"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of kbheal answers, so nothing is healed.
          runbook_url: docs/tasks/alerts.md#kbhealdown
      - alert: KbhealNoLeader
        expr: max by (namespace, job) (kbheal_leader{job="kbheal"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of kbheal leads, so nothing is healed.
          runbook_url: docs/tasks/alerts.md#kbhealnoleader
      - alert: KbhealNoStandby
        expr: count by (namespace, job) (kbheal_leader{job="kbheal"}) < 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Only one replica of kbheal answers.
          runbook_url: docs/tasks/alerts.md#kbhealnostandby
      - alert: KbhealWatchStale
        expr: max by (namespace, job, instance) (kbheal_watch_stale{job="kbheal"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} has lost its view of the cluster."
          runbook_url: docs/tasks/alerts.md#kbhealwatchstale
      - alert: KbhealAlertsUnknown
        expr: max by (namespace, job, instance) (kbheal_alerts_unknown{job="kbheal"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} cannot read the alerts that its policies need."
          runbook_url: docs/tasks/alerts.md#kbhealalertsunknown
      - alert: KbhealPolicyRejected
        expr: max by (namespace, job) (kbheal_policies_rejected{job="kbheal"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The policy files are refused. The last good set is in force, but a restart would fail.
          runbook_url: docs/tasks/alerts.md#kbhealpolicyrejected
      - alert: KbhealAuditLogFailing
        expr: >-
          max by (namespace, job, instance) (
            kbheal_audit_log_failing{job="kbheal"} > 0 or increase(kbheal_audit_failures_total{job="kbheal"}[15m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} has failed to write its audit log."
          runbook_url: docs/tasks/alerts.md#kbhealauditlogfailing
      - alert: KbhealWebhookFailing
        expr: >-
          sum by (namespace, job) (increase(kbheal_notifications_total{job="kbheal", result=~"failed|dropped"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A notification was lost in the last 30 minutes.
          runbook_url: docs/tasks/alerts.md#kbhealwebhookfailing
