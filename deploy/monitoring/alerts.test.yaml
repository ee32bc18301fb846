# promtool test rules alerts.test.yaml. Samples are a minute apart, and a and b are the two replicas.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: each database has an alert of its own beside kbheal's namespace, and those beyond the bound share one
    interval: 1m
    input_series:
      - series: >-
          kbheal_database_troubles{job="kbheal", namespace="kbheal", instance="a", trouble="StalePrimary",
          database_namespace="games", database_cluster="scores"}
        values: 0 1
      - series: >-
          kbheal_database_troubles{job="kbheal", namespace="kbheal", instance="b", trouble="StalePrimary",
          database_namespace="games", database_cluster="scores"}
        values: 0 1
      - series: >-
          kbheal_database_troubles{job="kbheal", namespace="kbheal", instance="a", trouble="StalePrimary",
          database_namespace="games", database_cluster="chat"}
        values: 0 2
      - series: kbheal_database_troubles{job="kbheal", namespace="kbheal", instance="a", trouble="StalePrimary"}
        values: 0 40
    alert_rule_test:
      - {alertname: KbhealStalePrimary, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealStalePrimary
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, namespace: kbheal, severity: critical, database_namespace: games, database_cluster: scores}
            exp_annotations:
              summary: "Primaries that are known to be stale: 1. Newer rows are on other volumes."
              runbook_url: docs/tasks/alerts.md#kbhealstaleprimary
          - exp_labels: {job: kbheal, namespace: kbheal, severity: critical, database_namespace: games, database_cluster: chat}
            exp_annotations:
              summary: "Primaries that are known to be stale: 2. Newer rows are on other volumes."
              runbook_url: docs/tasks/alerts.md#kbhealstaleprimary
          - exp_labels: {job: kbheal, namespace: kbheal, severity: critical}
            exp_annotations:
              summary: "Primaries that are known to be stale: 40. Newer rows are on other volumes."
              runbook_url: docs/tasks/alerts.md#kbhealstaleprimary

  - name: an unverified rebuild alerts at once, and an observed one after a minute
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="RebuildUnverified"}', values: 0 0 1 0}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="RebuildUnverified"}', values: 0 0 1 0}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="WouldRebuild"}', values: 2 2 0 0}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="WouldRebuild"}', values: 2 2 0 0}
    alert_rule_test:
      - {alertname: KbhealRebuildUnverified, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealRebuildUnverified
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: A rebuild cannot be vouched for. Check its data.
              runbook_url: docs/tasks/alerts.md#kbhealrebuildunverified
      - {alertname: KbhealRebuildUnverified, eval_time: 3m, exp_alerts: []}
      - {alertname: KbhealWouldRebuild, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealWouldRebuild
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Instances that need a rebuild, but are only observed: 2."
              runbook_url: docs/tasks/alerts.md#kbhealwouldrebuild
      - {alertname: KbhealWouldRebuild, eval_time: 2m, exp_alerts: []}

  - name: rows that are not on the primary alert
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="StalePrimary"}', values: 0 1x50}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="StaleReplica"}', values: 0 1x50}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="KeptVolumeInReach"}', values: 0 1x50}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="ArchiveAtRisk"}', values: 0 1x50}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="ArchivingStopped"}', values: 0 1x50}
    alert_rule_test:
      - {alertname: KbhealStalePrimary, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealStalePrimary
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: "Primaries that are known to be stale: 1. Newer rows are on other volumes."
              runbook_url: docs/tasks/alerts.md#kbhealstaleprimary
      - {alertname: KbhealStaleReplica, eval_time: 45m, exp_alerts: []}
      - alertname: KbhealStaleReplica
        eval_time: 46m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Ready replicas that fail their proof: 1."
              runbook_url: docs/tasks/alerts.md#kbhealstalereplica
      - {alertname: KbhealKeptVolumeInReach, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealKeptVolumeInReach
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Old volumes on Ready nodes that may hold rows which are nowhere else: 1."
              runbook_url: docs/tasks/alerts.md#kbhealkeptvolumeinreach
      - {alertname: KbhealArchiveAtRisk, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealArchiveAtRisk
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: "Log archives of lost last copies that the operator may delete: 1."
              runbook_url: docs/tasks/alerts.md#kbhealarchiveatrisk
      - {alertname: KbhealArchivingStopped, eval_time: 5m, exp_alerts: []}
      - alertname: KbhealArchivingStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Restored databases whose log archive is still pinned: 1."
              runbook_url: docs/tasks/alerts.md#kbhealarchivingstopped

  - name: a backup that is missing, has failed or is untested alerts
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="NoBackupSinceRestore"}', values: 0 1x130}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="RestoreTestFailed"}', values: 0 1x130}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="RestoreTestOverdue"}', values: 0 1x130}
    alert_rule_test:
      - {alertname: KbhealNoBackupSinceRestore, eval_time: 120m, exp_alerts: []}
      - alertname: KbhealNoBackupSinceRestore
        eval_time: 121m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Restored databases that have no full backup since: 1."
              runbook_url: docs/tasks/alerts.md#kbhealnobackupsincerestore
      - {alertname: KbhealRestoreTestFailed, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealRestoreTestFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Databases whose backup has failed its restore test: 1."
              runbook_url: docs/tasks/alerts.md#kbhealrestoretestfailed
      - {alertname: KbhealRestoreTestOverdue, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealRestoreTestOverdue
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Databases whose restore test is a day overdue: 1."
              runbook_url: docs/tasks/alerts.md#kbhealrestoretestoverdue

  - name: a proof that cannot be taken alerts
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="ProofNotTaken"}', values: 0 1 0}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="ProofNotTaken"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: KbhealProofNotTaken, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealProofNotTaken
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: "Rebuilt replicas whose proof cannot be taken: 1. Check their data."
              runbook_url: docs/tasks/alerts.md#kbhealproofnottaken
      - {alertname: KbhealProofNotTaken, eval_time: 2m, exp_alerts: []}

  - name: a failed rebuild alerts for as long as any replica reports it
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="RebuildFailed"}', values: 0x4 1 1 stale}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="RebuildFailed"}', values: 0x4 1x29 0x5}
    alert_rule_test:
      - {alertname: KbhealRebuildFailed, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealRebuildFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: A rebuild has failed in the last 30 minutes.
              runbook_url: docs/tasks/alerts.md#kbhealrebuildfailed
      - {alertname: KbhealRebuildFailed, eval_time: 40m, exp_alerts: []}

  - name: approvals are counted once
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="AwaitingApproval"}', values: 0 0 3 3 0}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="AwaitingApproval"}', values: 0 0 3 3 0}
    alert_rule_test:
      - {alertname: KbhealAwaitingApproval, eval_time: 2m, exp_alerts: []}
      - alertname: KbhealAwaitingApproval
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Rebuilds that wait for approval: 3."
              runbook_url: docs/tasks/alerts.md#kbhealawaitingapproval
      - {alertname: KbhealAwaitingApproval, eval_time: 4m, exp_alerts: []}

  - name: an overdue hold names its reason
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="HeldTooLong", reason="NoUsableBackup"}', values: 0 2}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="HeldTooLong", reason="NoUsableBackup"}', values: 0 2}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="HeldTooLong", reason="Budget"}', values: 0 0}
    alert_rule_test:
      - {alertname: KbhealHeldTooLong, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealHeldTooLong
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical, reason: NoUsableBackup}
            exp_annotations:
              summary: "Rebuilds held by NoUsableBackup for over 30 minutes: 2."
              runbook_url: docs/tasks/alerts.md#kbhealheldtoolong

  - name: an unmatched instance alerts only once it is overdue
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="InstanceUnmatched"}', values: 0 1}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="InstanceUnmatched"}', values: 0 1}
    alert_rule_test:
      - {alertname: KbhealInstanceUnmatched, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealInstanceUnmatched
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Instances unhealthy for over 15 minutes that no policy matches: 1."
              runbook_url: docs/tasks/alerts.md#kbhealinstanceunmatched

  - name: instances that stay unhealable alert, and a rolling update does not
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="InstanceUnhealable", reason="NoUsableBackup"}', values: 3x60}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="InstanceUnhealable", reason="NoUsableBackup"}', values: 3x60}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="InstanceUnhealable", reason="ClusterBusy"}', values: 0x40 3x20}
    alert_rule_test:
      - {alertname: KbhealInstanceUnhealable, eval_time: 59m, exp_alerts: []}
      - alertname: KbhealInstanceUnhealable
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: info, reason: NoUsableBackup}
            exp_annotations:
              summary: "Instances that NoUsableBackup would keep from being healed if their node died: 3."
              runbook_url: docs/tasks/alerts.md#kbhealinstanceunhealable

  - name: each bad end of postProvision alerts by its name
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="PostProvisionStuck", phase="Failed"}', values: 1x5}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="b", trouble="PostProvisionStuck", phase="Failed"}', values: 1x5}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="PostProvisionStuck", phase="Stalled"}', values: 2x5}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="PostProvisionStuck", phase="Unknown"}', values: 3x5}
    alert_rule_test:
      - {alertname: KbhealPostProvisionStuck, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealPostProvisionStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning, phase: Failed}
            exp_annotations:
              summary: "postProvision actions that are Failed: 1."
              runbook_url: docs/tasks/alerts.md#kbhealpostprovisionstuck
          - exp_labels: {job: kbheal, severity: warning, phase: Stalled}
            exp_annotations:
              summary: "postProvision actions that are Stalled: 2."
              runbook_url: docs/tasks/alerts.md#kbhealpostprovisionstuck
          - exp_labels: {job: kbheal, severity: warning, phase: Unknown}
            exp_annotations:
              summary: "postProvision actions that are Unknown: 3."
              runbook_url: docs/tasks/alerts.md#kbhealpostprovisionstuck

  - name: it is down when its last replica is, whatever another release does
    interval: 1m
    input_series:
      - {series: 'kbheal_leader{job="kbheal", instance="a"}', values: 1 stale}
      - {series: 'kbheal_leader{job="kbheal", instance="b"}', values: 0 1x8 stale}
      - {series: 'kbheal_leader{job="other", instance="c"}', values: 1x20}
    alert_rule_test:
      - {alertname: KbhealDown, eval_time: 9m, exp_alerts: []}
      - {alertname: KbhealDown, eval_time: 14m, exp_alerts: []}
      - alertname: KbhealDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: No replica of kbheal answers, so nothing is healed.
              runbook_url: docs/tasks/alerts.md#kbhealdown
      - {alertname: KbhealNoLeader, eval_time: 15m, exp_alerts: []}

  - name: a take-over is quiet, and a lasting lack of a leader is not
    interval: 1m
    input_series:
      - {series: 'kbheal_leader{job="kbheal", instance="a"}', values: 1 0x9}
      - {series: 'kbheal_leader{job="kbheal", instance="b"}', values: 0 0 1 1 1 0x5}
    alert_rule_test:
      - {alertname: KbhealNoLeader, eval_time: 1m, exp_alerts: []}
      - {alertname: KbhealNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: No replica of kbheal leads, so nothing is healed.
              runbook_url: docs/tasks/alerts.md#kbhealnoleader

  - name: a standby that stays away alerts
    interval: 1m
    input_series:
      - {series: 'kbheal_leader{job="kbheal", instance="a"}', values: 1x80}
      - {series: 'kbheal_leader{job="kbheal", instance="b"}', values: 0x39 stale}
    alert_rule_test:
      - {alertname: KbhealNoStandby, eval_time: 39m, exp_alerts: []}
      - {alertname: KbhealNoStandby, eval_time: 69m, exp_alerts: []}
      - alertname: KbhealNoStandby
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: Only one replica of kbheal answers.
              runbook_url: docs/tasks/alerts.md#kbhealnostandby

  - name: stale watches alert once for each replica, and a short gap does not
    interval: 1m
    input_series:
      - {series: 'kbheal_watch_stale{job="kbheal", instance="a", kind="Pod"}', values: 1x5}
      - {series: 'kbheal_watch_stale{job="kbheal", instance="a", kind="Node"}', values: 1x5}
      - {series: 'kbheal_watch_stale{job="kbheal", instance="b", kind="Pod"}', values: 0 0 0 0 1 1}
    alert_rule_test:
      - {alertname: KbhealWatchStale, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealWatchStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning, instance: a}
            exp_annotations:
              summary: Replica a has lost its view of the cluster.
              runbook_url: docs/tasks/alerts.md#kbhealwatchstale

  - name: a replica that lacks alerts for long alerts, and a restart of Prometheus does not
    interval: 1m
    input_series:
      - {series: 'kbheal_alerts_unknown{job="kbheal", instance="a"}', values: 1x5}
      - {series: 'kbheal_alerts_unknown{job="kbheal", instance="b"}', values: 0 0 0 1 1 1}
    alert_rule_test:
      - {alertname: KbhealAlertsUnknown, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealAlertsUnknown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning, instance: a}
            exp_annotations:
              summary: Replica a cannot read the alerts that its policies need.
              runbook_url: docs/tasks/alerts.md#kbhealalertsunknown

  - name: refused policies alert until they are mended
    interval: 1m
    input_series:
      - {series: 'kbheal_policies_rejected{job="kbheal", instance="a"}', values: 0 1 1 1 0}
      - {series: 'kbheal_policies_rejected{job="kbheal", instance="b"}', values: 0 1 1 1 0}
    alert_rule_test:
      - {alertname: KbhealPolicyRejected, eval_time: 2m, exp_alerts: []}
      - alertname: KbhealPolicyRejected
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: The policy files are refused. The last good set is in force, but a restart would fail.
              runbook_url: docs/tasks/alerts.md#kbhealpolicyrejected
      - {alertname: KbhealPolicyRejected, eval_time: 4m, exp_alerts: []}

  - name: an audit log alerts while it fails, and for a while after a failure between two scrapes
    interval: 1m
    input_series:
      - {series: 'kbheal_audit_log_failing{job="kbheal", instance="a"}', values: 0 0 1x30}
      - {series: 'kbheal_audit_log_failing{job="kbheal", instance="b"}', values: 0x32}
      - {series: 'kbheal_audit_failures_total{job="kbheal", instance="b"}', values: 0 0 1x30}
    alert_rule_test:
      - {alertname: KbhealAuditLogFailing, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealAuditLogFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning, instance: a}
            exp_annotations:
              summary: Replica a has failed to write its audit log.
              runbook_url: docs/tasks/alerts.md#kbhealauditlogfailing
          - exp_labels: {job: kbheal, severity: warning, instance: b}
            exp_annotations:
              summary: Replica b has failed to write its audit log.
              runbook_url: docs/tasks/alerts.md#kbhealauditlogfailing
      - alertname: KbhealAuditLogFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning, instance: a}
            exp_annotations:
              summary: Replica a has failed to write its audit log.
              runbook_url: docs/tasks/alerts.md#kbhealauditlogfailing

  - name: failed and dropped notifications alert, and sent ones do not
    interval: 1m
    input_series:
      - {series: 'kbheal_notifications_total{job="kbheal", instance="a", result="sent"}', values: 0+1x60}
      - {series: 'kbheal_notifications_total{job="kbheal", instance="a", result="failed"}', values: 0x4 1x55}
      - {series: 'kbheal_notifications_total{job="kbheal", instance="b", result="dropped"}', values: 0x49 1x10}
    alert_rule_test:
      - {alertname: KbhealWebhookFailing, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealWebhookFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: A notification was lost in the last 30 minutes.
              runbook_url: docs/tasks/alerts.md#kbhealwebhookfailing
      - {alertname: KbhealWebhookFailing, eval_time: 45m, exp_alerts: []}
      - alertname: KbhealWebhookFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: A notification was lost in the last 30 minutes.
              runbook_url: docs/tasks/alerts.md#kbhealwebhookfailing

  - name: an outage alerts at once
    interval: 1m
    input_series:
      - {series: 'kbheal_outage{job="kbheal", instance="a"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: KbhealMassOutage, eval_time: 0m, exp_alerts: []}
      - alertname: KbhealMassOutage
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: Many nodes are down, so nothing is healed.
              runbook_url: docs/tasks/alerts.md#kbhealmassoutage
      - {alertname: KbhealMassOutage, eval_time: 2m, exp_alerts: []}

  - name: a step that keeps failing alerts, and so does an object that cannot be decoded
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="Stuck"}', values: 0 2x9 0x9}
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="ObjectUnreadable"}', values: 0 1x19}
    alert_rule_test:
      - {alertname: KbhealStuck, eval_time: 1m, exp_alerts: []}
      - alertname: KbhealStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: critical}
            exp_annotations:
              summary: "Steps that kbheal cannot take: 2."
              runbook_url: docs/tasks/alerts.md#kbhealstuck
      - {alertname: KbhealStuck, eval_time: 15m, exp_alerts: []}
      - {alertname: KbhealObjectUnreadable, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealObjectUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Objects that kbheal cannot decode: 1. What depends on them is not healed."
              runbook_url: docs/tasks/alerts.md#kbhealobjectunreadable

  - name: a pause alerts only once it has outlived its time
    interval: 1m
    input_series:
      - {series: 'kbheal_database_troubles{job="kbheal", instance="a", trouble="PauseOverdue"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: KbhealPauseOverdue, eval_time: 4m, exp_alerts: []}
      - alertname: KbhealPauseOverdue
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: kbheal, severity: warning}
            exp_annotations:
              summary: "Pauses that have outlived their time: 1."
              runbook_url: docs/tasks/alerts.md#kbhealpauseoverdue
