apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: postgresql}
spec:
  componentDefs: ["postgresql*"]
  # No maxAge makes an existing backup safe: the primary keeps its WAL by the byte, not by the day.
  from:
    - {source: Replica}
    - {source: NewBackup, methods: [pg-basebackup]}
  lastCopy: [pg-basebackup, archive-wal]
  restored: {opsDefinition: kbheal-postgresql-restored}
  unsafe:
    asLastCopy:
      wal-g: The restore leaves the data folder empty, and Patroni then waits for ever for a leader to bootstrap.
  proof:
    http:
      port: 8008
      # /replica is for load balancers, and refuses a sound replica that has the tag noloadbalance.
      path: /patroni
      signature: '"patroni": ?\{'
      # The lag alone passes a replica that has diverged, or that is cut off from a quiet primary.
      # Patroni reports replication_state since 3.0.4, so older versions are judged without it.
      matches: '"replication_state": ?"streaming"|"patroni": ?\{"version": ?"([12]\.|3\.0\.[0-3]")'
      # It is at most 16 MB behind, on the primary's timeline. Patroni cannot always read a replica's timeline, and the
      # primary's list of its replicas then decides. If the primary has no position it is none, which is no answer.
      passes: >-
        reply.pod.role == "replica" && reply.pod.state == "running" && (
          reply.primary.xlog[reply.primary.role == "standby_leader" ? "replayed_location" : "location"]
            - reply.pod.xlog.replayed_location > 16 * 1024 * 1024
          ? false
          : int(reply.pod.timeline) == reply.primary.timeline
            || reply.primary.?replication.orValue([]).exists(it, it.application_name == reply.pod.patroni.?name.orValue(""))
        )
      # Patroni refuses a member that is tagged so, and in synchronous mode any but a synchronous standby.
      canLead: >-
        reply.pod.?tags.?nofailover.orValue(int(reply.pod.?tags.?failover_priority.orValue(1)) <= 0) == false && (
          reply.pod.?sync_standby.orValue(false)
          || !reply.primary.?replication.orValue([]).exists(it, it.?sync_state.orValue("") == "sync")
          || reply.primary.replication.exists(it,
               it.sync_state == "sync" && it.application_name == reply.pod.patroni.?name.orValue(""))
        )
      paused: '"pause": ?true'
    within: 30m
  logs:
    damage:
      - '(PANIC|FATAL):\s+(could not locate a valid checkpoint record|invalid page in block|WAL contains references to invalid pages)'
      - '(PANIC|FATAL):\s+(incorrect checksum in control file|could not read file "global/pg_control": read \d+ of)'
      - '(PANIC|FATAL):\s+(replication checkpoint has wrong magic|replication slot file "[^"]+" has wrong magic)'
    lookAlikes:
      - 'No space left on device|Disk quota exceeded|Read-only file system|Permission denied|Cannot allocate memory|Too many open files'
      - 'has (invalid permissions|wrong ownership)|was initialized by PostgreSQL version|could not access file "[^"]+": No such file'
      - 'configuration file "[^"]+" contains errors|(unrecognized configuration|invalid value for) parameter|insufficient parameter settings'
  advice: >-
    Rebuild a replica on an empty volume, and Patroni clones the primary. A replica restored from an older backup never
    catches up once the primary has recycled the WAL in between. `patronictl list` in any pod shows who is streaming.
    A paused Patroni starts no rebuilt replica until you run `patronictl resume`. If no copy is left and there is only a
    wal-g backup, restore that backup into a new cluster. With the addon of KubeBlocks 1.2, a restored last copy logs
    "waiting for leader to bootstrap" until you remove the annotation `initialize` from the ConfigMap CLUSTER-COMPONENT-config.
  verified: >-
    PostgreSQL 15 ran in the lab, from its addon. After each kind of loss every replica had every row, and the proof
    failed a replica whose WAL was recycled. It also did so with Patroni 3.0.2 and 4.1.5 as processes. A last copy came
    back from `archive-wal` with every archived row.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: vanilla-postgresql}
spec:
  componentDefs: ["vanilla-postgresql*", "supabase*"]
  from:
    - {source: NewBackup, methods: [vanilla-pg-basebackup]}
  lastCopy: [vanilla-pg-basebackup]
  needsApproval: true
  advice: >-
    Use a new backup, because a replica restored from an older one never catches up once the primary has recycled the
    WAL in between. kbheal cannot tell whether the replica has caught up. Afterwards, run `SELECT status FROM
    pg_stat_wal_receiver` on it, and expect `streaming`.
  verified: Read from the addon's scripts; not run.
---
# KubeBlocks 0.9 only. The members vote, and the addon has no backup method.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: apecloud-postgresql}
spec:
  componentDefs: ["apecloud-postgresql*"]
  quorum: true
  from: []
  lastCopy: []
  unsafe:
    emptyVolume: It is not known that a blank member rejoins.
  advice: >-
    The addon takes no backups, and it is not known whether a member rejoins on an empty volume. Add a member by scaling
    the component out, check that it has the data, and then take the lost instance offline.
  verified: Read from the addon's definition; not run.
