apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: incidents.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: Incident
    plural: incidents
    singular: incident
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.policy
      name: Policy
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.holds[0].reason
      name: Hold
      type: string
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.proof.result
      name: Proof
      type: string
    - jsonPath: .status.postProvision.phase
      name: PostProvision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One occurrence of trouble for one KubeBlocks instance, with its history.
        properties:
          spec:
            description: Which instance, and what people have asked for it.
            properties:
              approval:
                description: >-
                  Written by `kbheal approve`. It is good for one attempt under one version of
                  one policy.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  attempt:
                    format: int64
                    minimum: 0
                    type: integer
                  by:
                    type: string
                  overrides:
                    items:
                      enum:
                      - InstanceHealthy
                      - NoHealthyPeer
                      - NoPrimary
                      - StalePrimary
                      - NoUsableBackup
                      - NeedsForce
                      - WaitingForOperator
                      - VolumeObjectMissing
                      - NoTargetNode
                      - ClusterBusy
                      - Paused
                      - MassOutage
                      - Budget
                      - OutsideWindow
                      - Backoff
                      - AttemptsExhausted
                      - AwaitingApproval
                      - StaleView
                      - PolicyError
                      - LogUnreadable
                      - VolumeMismatch
                      - RestoreUnfinished
                      - UnsafeForEngine
                      - ProofFailed
                      - Unsupported
                      - VolumeReplaced
                      - Fencing
                      - RiskyFence
                      - StillNeeded
                      - Declined
                      - NotDelegated
                      - VolumeTooSmall
                      type: string
                    type: array
                  policyHash:
                    type: string
                  reason:
                    type: string
                  targetNode:
                    description: The node that an override of NoTargetNode names.
                    nullable: true
                    type: string
                required:
                - by
                - at
                - attempt
                - policyHash
                type: object
              cluster:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              clusterUID:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              component:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              instance:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              refusal:
                description: Written by `kbheal abort` and `kbheal reject`. An approval removes it.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  by:
                    type: string
                  reason:
                    type: string
                required:
                - by
                - at
                type: object
              request:
                description: A rebuild asked for with `kbheal rebuild`. It takes the place of a policy.
                nullable: true
                properties:
                  allowDataLoss:
                    type: boolean
                  allowReady:
                    type: boolean
                  at:
                    format: date-time
                    type: string
                  backup:
                    nullable: true
                    type: string
                  by:
                    type: string
                  force:
                    type: boolean
                  from:
                    items:
                      enum:
                      - LatestFullBackup
                      - NewBackup
                      - Replica
                      - Recommended
                      - PointInTime
                      type: string
                    type: array
                  restoreEnv:
                    additionalProperties:
                      type: string
                    type: object
                  timeout:
                    nullable: true
                    type: string
                  toTime:
                    description: The time to which PointInTime recovers.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - by
                - at
                - from
                type: object
            required:
            - cluster
            - clusterUID
            - component
            - instance
            type: object
          status:
            description: What kbheal has seen and done.
            properties:
              alertAt:
                description: When the hold becomes an alert. Unset once it has.
                format: date-time
                nullable: true
                type: string
              approvalSeen:
                description: The last approval that has been recorded.
                format: date-time
                nullable: true
                type: string
              approvalVoided:
                description: The last approval that may no longer be used.
                format: date-time
                nullable: true
                type: string
              approvedLoss:
                description: What that was at the last approval. A greater loss needs another.
                nullable: true
                properties:
                  since:
                    description: The time of the source. Unset if the source has none of those rows.
                    format: date-time
                    nullable: true
                    type: string
                  until:
                    description: When the writes stopped. Unset while they go on.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              attempts:
                items:
                  description: >-
                    One try at a rebuild, with everything needed to follow it should its policy
                    change or vanish.
                  properties:
                    aborting:
                      description: Written by kbheal 0.1, and only read.
                      type: boolean
                    backup:
                      nullable: true
                      type: string
                    backupFailed:
                      description: Written by kbheal 0.1, and only read.
                      type: boolean
                    deadline:
                      format: date-time
                      type: string
                    ending:
                      description: |-
                        What a later attempt has to know of how this one ends. Aborted: it was no longer right. CalledOff: a person stopped it,
                        with `kbheal abort` or a pause. BackupFailed: its backup could not be taken or restored, and is not tried again. Stale:
                        the replica did not pass its proof in time.
                      enum:
                      - Aborted
                      - CalledOff
                      - BackupFailed
                      - Stale
                      - null
                      nullable: true
                      type: string
                    force:
                      type: boolean
                    hadHealthyPeer:
                      type: boolean
                    hadRecovered:
                      description: >-
                        The instance served again before the swap, so its old volumes may hold the
                        newest data.
                      type: boolean
                    isCovered:
                      description: The recipe's check had found another copy of all the data on the old volumes.
                      type: boolean
                    keepOldVolume:
                      type: string
                    message:
                      type: string
                    number:
                      format: int64
                      minimum: 0
                      type: integer
                    objection:
                      description: The last time that the proof said no, in words.
                      nullable: true
                      type: string
                    oldVolumes:
                      items:
                        properties:
                          claim:
                            type: string
                          claimUID:
                            type: string
                          reclaimPolicy:
                            description: The reclaim policy that the instance's volume had before kbheal touched it.
                            type: string
                          volume:
                            type: string
                          volumeUID:
                            type: string
                        type: object
                      type: array
                    opsRequest:
                      type: string
                    overrides:
                      items:
                        enum:
                        - InstanceHealthy
                        - NoHealthyPeer
                        - NoPrimary
                        - StalePrimary
                        - NoUsableBackup
                        - NeedsForce
                        - WaitingForOperator
                        - VolumeObjectMissing
                        - NoTargetNode
                        - ClusterBusy
                        - Paused
                        - MassOutage
                        - Budget
                        - OutsideWindow
                        - Backoff
                        - AttemptsExhausted
                        - AwaitingApproval
                        - StaleView
                        - PolicyError
                        - LogUnreadable
                        - VolumeMismatch
                        - RestoreUnfinished
                        - UnsafeForEngine
                        - ProofFailed
                        - Unsupported
                        - VolumeReplaced
                        - Fencing
                        - RiskyFence
                        - StillNeeded
                        - Declined
                        - NotDelegated
                        - VolumeTooSmall
                        type: string
                      type: array
                    podUID:
                      type: string
                    postReady:
                      description: The restore has a stage that runs on the started database.
                      type: boolean
                    readyAt:
                      description: >-
                        When the pod was first seen Ready on the new volumes. The proof's time runs
                        from here.
                      format: date-time
                      nullable: true
                      type: string
                    recovery:
                      description: What a trial cluster restores, so that the backup can be taken from that.
                      nullable: true
                      properties:
                        archive:
                          nullable: true
                          type: string
                        backup:
                          type: string
                        backupUID:
                          type: string
                        method:
                          description: That of the full backup on which it rests.
                          type: string
                        until:
                          description: The time up to which it has the writes.
                          format: date-time
                          type: string
                      required:
                      - backup
                      - backupUID
                      - method
                      - until
                      type: object
                    scheduleTimeout:
                      type: string
                    since:
                      description: When the current stage began.
                      format: date-time
                      type: string
                    source:
                      enum:
                      - LatestFullBackup
                      - NewBackup
                      - Replica
                      - Recommended
                      - PointInTime
                      type: string
                    stage:
                      enum:
                      - BackingUp
                      - Recorded
                      - Requested
                      - Stopping
                      - Verifying
                      - Withdrawn
                      - Ended
                      type: string
                    stale:
                      description: Written by kbheal 0.1, and only read.
                      type: boolean
                    start:
                      description: |-
                        How the instance was when the attempt began. A Ready one serves until the swap. Failing: it was Ready, and has been
                        seen to fail its proof, so a pass shows that it has mended.
                      enum:
                      - Down
                      - Ready
                      - Failing
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                    succeeded:
                      description: The operator reported success.
                      type: boolean
                    swapped:
                      description: "The operator has begun to replace the instance's claims: there is no way back."
                      type: boolean
                    targetNode:
                      nullable: true
                      type: string
                    wasFailing:
                      description: Written by kbheal 0.1, and only read.
                      type: boolean
                    wasReady:
                      description: Written by kbheal 0.1, and only read.
                      type: boolean
                  required:
                  - number
                  - opsRequest
                  - stage
                  - startedAt
                  - since
                  - deadline
                  - scheduleTimeout
                  - keepOldVolume
                  - source
                  type: object
                type: array
              beganAt:
                description: When the trouble began, which may be before it was detected.
                format: date-time
                nullable: true
                type: string
              check:
                description: What the recipe's check has last said.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    description: Why it has not passed.
                    type: string
                  passed:
                    description: All the instance's data has another copy.
                    type: boolean
                  peers:
                    description: Those that were healthy. A yes counts only while they stay so.
                    items:
                      type: string
                    type: array
                required:
                - passed
                - at
                - peers
                type: object
              closedAt:
                format: date-time
                nullable: true
                type: string
              conditions:
                description: >-
                  Held, Rebuilding, Healed and Resolved; and Proven, once the rebuilt replica has
                  been judged.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              detectedAt:
                format: date-time
                nullable: true
                type: string
              duringOutage:
                description: >-
                  Many nodes are down, or were until lately. A daemon that starts and finds this
                  begins the cooldown afresh.
                type: boolean
              fenceFailed:
                description: >-
                  When the fence of its node failed. Only an approval from after that was noted
                  permits a rebuild.
                format: date-time
                nullable: true
                type: string
              handover:
                description: Written by kbheal 0.1, and only read.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              holds:
                items:
                  properties:
                    class:
                      description: |-
                        What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                        their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                      enum:
                      - Queue
                      - Wait
                      - Approval
                      - Check
                      - Remedy
                      - null
                      nullable: true
                      type: string
                    message:
                      description: The evidence and the remedy.
                      type: string
                    reason:
                      enum:
                      - InstanceHealthy
                      - NoHealthyPeer
                      - NoPrimary
                      - StalePrimary
                      - NoUsableBackup
                      - NeedsForce
                      - WaitingForOperator
                      - VolumeObjectMissing
                      - NoTargetNode
                      - ClusterBusy
                      - Paused
                      - MassOutage
                      - Budget
                      - OutsideWindow
                      - Backoff
                      - AttemptsExhausted
                      - AwaitingApproval
                      - StaleView
                      - PolicyError
                      - LogUnreadable
                      - VolumeMismatch
                      - RestoreUnfinished
                      - UnsafeForEngine
                      - ProofFailed
                      - Unsupported
                      - VolumeReplaced
                      - Fencing
                      - RiskyFence
                      - StillNeeded
                      - Declined
                      - NotDelegated
                      - VolumeTooSmall
                      type: string
                  required:
                  - reason
                  - message
                  type: object
                type: array
              keptVolumes:
                description: >-
                  Old volumes that kbheal has set to Retain, each with the reclaim policy to give
                  back.
                items:
                  properties:
                    claim:
                      type: string
                    claimUID:
                      type: string
                    reclaimPolicy:
                      description: The reclaim policy that the instance's volume had before kbheal touched it.
                      type: string
                    volume:
                      type: string
                    volumeUID:
                      type: string
                  type: object
                type: array
              loss:
                description: What a rebuild would give up. Unset while another replica has the data.
                nullable: true
                properties:
                  since:
                    description: The time of the source. Unset if the source has none of those rows.
                    format: date-time
                    nullable: true
                    type: string
                  until:
                    description: When the writes stopped. Unset while they go on.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              mode:
                description: From the mildest to the strongest.
                enum:
                - Observe
                - Approve
                - Enforce
                type: string
              motive:
                description: Why the instance is to be rebuilt although it is Ready.
                enum:
                - Repair
                - Move
                - null
                nullable: true
                type: string
              newVolumes:
                description: New volumes that inherited Retain and have yet to get the original policy.
                items:
                  properties:
                    claim:
                      type: string
                    claimUID:
                      type: string
                    reclaimPolicy:
                      description: The reclaim policy that the instance's volume had before kbheal touched it.
                      type: string
                    volume:
                      type: string
                    volumeUID:
                      type: string
                  type: object
                type: array
              node:
                description: The node that the instance was on when the trouble began.
                type: string
              nodeReplaced:
                type: boolean
              nodeTrouble:
                description: What was wrong with that node at the last decision.
                enum:
                - Gone
                - NotReady
                - Replaced
                - null
                nullable: true
                type: string
              phase:
                enum:
                - Waiting
                - Held
                - WouldRebuild
                - Rebuilding
                - Unverified
                - Healed
                - Recovered
                - Closed
                type: string
              policy:
                type: string
              policyHash:
                type: string
              postProvision:
                description: The postProvision action that a policy calls for after this rebuild.
                nullable: true
                properties:
                  component:
                    type: string
                  message:
                    type: string
                  opsRequest:
                    type: string
                  phase:
                    enum:
                    - Waiting
                    - Running
                    - Done
                    - Failed
                    - Stalled
                    - Unknown
                    - Skipped
                    type: string
                  policy:
                    type: string
                  policyError:
                    description: Why the policy's `when` failed, if it did.
                    nullable: true
                    type: string
                  run:
                    description: The PostProvisionRun, once it exists.
                    nullable: true
                    type: string
                required:
                - component
                - policy
                - opsRequest
                - phase
                type: object
              proof:
                description: What Healed rests on.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    type: string
                  result:
                    description: |-
                      Proven; NoProof if none is declared or applies; NotTaken while a declared one cannot be taken, and then Approved
                      if a person vouches for the data, or Superseded if the volumes are replaced.
                    enum:
                    - Proven
                    - NoProof
                    - NotTaken
                    - Approved
                    - Superseded
                    type: string
                required:
                - result
                - message
                - at
                type: object
              records:
                description: The audit records, oldest first.
                items:
                  properties:
                    backup:
                      nullable: true
                      type: string
                    event:
                      enum:
                      - PolicyLoaded
                      - PolicyRejected
                      - Detected
                      - Held
                      - HeldTooLong
                      - WouldRebuild
                      - Approved
                      - BackupRequested
                      - RebuildRequested
                      - RebuildAborted
                      - RebuildFailed
                      - Healed
                      - Recovered
                      - Closed
                      - VolumeReleased
                      - PostProvisionWaiting
                      - PostProvisionStarted
                      - PostProvisionSucceeded
                      - PostProvisionFailed
                      - PostProvisionStalled
                      - PostProvisionUnknown
                      - PostProvisionSkipped
                      - PostProvisionFenced
                      - PostProvisionReleased
                      - ProofNotTaken
                      - Proven
                      - AbortFailed
                      - ApprovalVoided
                      - WrittenOff
                      - WriteOffEnded
                      - FenceRequested
                      - Fenced
                      - FenceFailed
                      - FenceReleased
                      - EvacuationRequested
                      - Evacuated
                      - EvacuationEnded
                      - SwitchoverRequested
                      - SwitchedOver
                      - SwitchoverFailed
                      - Declined
                      - Paused
                      - PauseOverdue
                      - Resumed
                      - StalePrimary
                      - StalePrimaryEnded
                      - VolumeKept
                      - VolumeBack
                      - ArchivePinned
                      - ArchiveReleased
                      - StepStarted
                      - StepPassed
                      - StepFailed
                      - RestoreTestStarted
                      - RestoreTestPassed
                      - RestoreTestFailed
                      - RestoreTestInconclusive
                      type: string
                    facts:
                      description: What `when` sees.
                      nullable: true
                      properties:
                        cluster:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            namespaceLabels:
                              additionalProperties:
                                type: string
                              description: For `namespaceSelector`, where the Namespace is known.
                              nullable: true
                              type: object
                            phase:
                              type: string
                          type: object
                        component:
                          properties:
                            definition:
                              type: string
                            healthyReplicas:
                              format: int64
                              type: integer
                            lostReplicas:
                              format: int64
                              type: integer
                            name:
                              type: string
                            phase:
                              type: string
                            replicas:
                              format: int64
                              type: integer
                            serviceKind:
                              type: string
                            sharding:
                              type: string
                          type: object
                        node:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            conditions:
                              additionalProperties:
                                type: string
                              type: object
                            evacuating:
                              type: boolean
                            exists:
                              type: boolean
                            gone:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            ready:
                              type: boolean
                            replaced:
                              type: boolean
                            taints:
                              items:
                                properties:
                                  effect:
                                    type: string
                                  key:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            zone:
                              type: string
                          type: object
                        pod:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            crashLooping:
                              type: boolean
                            exists:
                              type: boolean
                            exitCode:
                              format: int64
                              type: integer
                            healthyTwins:
                              format: int64
                              type: integer
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            message:
                              type: string
                            name:
                              type: string
                            oomKilled:
                              type: boolean
                            passesProof:
                              nullable: true
                              type: boolean
                            phase:
                              type: string
                            ready:
                              type: boolean
                            restarts:
                              format: int64
                              type: integer
                            role:
                              type: string
                            terminating:
                              type: boolean
                            unschedulable:
                              type: boolean
                            waitingReason:
                              type: string
                          type: object
                        volume:
                          properties:
                            local:
                              type: boolean
                            lost:
                              type: boolean
                            storageClass:
                              type: string
                          type: object
                      type: object
                    holds:
                      items:
                        properties:
                          class:
                            description: |-
                              What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                              their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                            enum:
                            - Queue
                            - Wait
                            - Approval
                            - Check
                            - Remedy
                            - null
                            nullable: true
                            type: string
                          message:
                            description: The evidence and the remedy.
                            type: string
                          reason:
                            enum:
                            - InstanceHealthy
                            - NoHealthyPeer
                            - NoPrimary
                            - StalePrimary
                            - NoUsableBackup
                            - NeedsForce
                            - WaitingForOperator
                            - VolumeObjectMissing
                            - NoTargetNode
                            - ClusterBusy
                            - Paused
                            - MassOutage
                            - Budget
                            - OutsideWindow
                            - Backoff
                            - AttemptsExhausted
                            - AwaitingApproval
                            - StaleView
                            - PolicyError
                            - LogUnreadable
                            - VolumeMismatch
                            - RestoreUnfinished
                            - UnsafeForEngine
                            - ProofFailed
                            - Unsupported
                            - VolumeReplaced
                            - Fencing
                            - RiskyFence
                            - StillNeeded
                            - Declined
                            - NotDelegated
                            - VolumeTooSmall
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    message:
                      type: string
                    opsRequest:
                      nullable: true
                      type: string
                    policy:
                      nullable: true
                      type: string
                    policyDocument:
                      description: The deciding policy as JSON, wherever there are facts.
                      nullable: true
                      type: string
                    policyHash:
                      nullable: true
                      type: string
                    revision:
                      nullable: true
                      type: string
                    seq:
                      description: Counts the records of one incident or run, from 1.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - event
                  - message
                  type: object
                type: array
              refusalSeen:
                description: The last refusal that has been recorded.
                format: date-time
                nullable: true
                type: string
              refusedWhile:
                description: How the instance was at that refusal.
                enum:
                - Ready
                - Down
                - Lost
                - null
                nullable: true
                type: string
              releaseAt:
                description: When the old volumes are given up. Unset once that has been recorded.
                format: date-time
                nullable: true
                type: string
              replacement:
                description: The instance has been given other volumes, and not by kbheal.
                nullable: true
                properties:
                  hadHealthyPeer:
                    type: boolean
                  objection:
                    description: The last time that the proof said no, in words.
                    nullable: true
                    type: string
                  readyAt:
                    description: >-
                      When the pod was first seen Ready on the new volumes. The proof's time runs
                      from here.
                    format: date-time
                    nullable: true
                    type: string
                  since:
                    format: date-time
                    type: string
                required:
                - since
                type: object
              state:
                description: |-
                  Waiting: no attempt has touched the volumes. Attempting: one is under way. Swapped: one has replaced the volumes and
                  ended, and they have yet to be judged. Stale: they have failed their proof. Replaced: someone else has replaced them.
                  Unverified: only a person can vouch for them. AwaitingProof: healed, but the proof could not be taken.
                enum:
                - Waiting
                - Attempting
                - Swapped
                - Stale
                - Replaced
                - Unverified
                - AwaitingProof
                - Healed
                - Recovered
                - Closed
                type: string
              tasks:
                items:
                  description: The latest task of one kind.
                  properties:
                    attempt:
                      description: >-
                        The request of the attempt that it is part of. A task that lifts a hold has
                        none.
                      nullable: true
                      type: string
                    kind:
                      type: string
                    message:
                      description: Why it failed.
                      type: string
                    name:
                      description: Of the object that does the work. A recipe's step has none.
                      type: string
                    number:
                      description: Counts the incident's tasks of this kind, from 1.
                      format: int64
                      minimum: 0
                      type: integer
                    since:
                      description: When the stage began.
                      format: date-time
                      type: string
                    stage:
                      enum:
                      - Recorded
                      - Started
                      - Done
                      - Failed
                      type: string
                    subject:
                      description: >-
                        What it is aimed at, such as the node to fence or the replica that is to become
                        the primary.
                      type: string
                    timeout:
                      description: Counted from its start.
                      type: string
                  required:
                  - kind
                  - number
                  - name
                  - stage
                  - since
                  - timeout
                  type: object
                type: array
              timers:
                description: Since when each policy has matched without a break.
                items:
                  properties:
                    policyHash:
                      type: string
                    since:
                      format: date-time
                      type: string
                  required:
                  - policyHash
                  - since
                  type: object
                type: array
              unmatchedSince:
                description: Since when the instance has been unhealthy with no policy matching.
                format: date-time
                nullable: true
                type: string
              volumes:
                description: The volumes that it was on then.
                items:
                  properties:
                    claim:
                      type: string
                    claimUID:
                      type: string
                    reclaimPolicy:
                      description: The reclaim policy that the instance's volume had before kbheal touched it.
                      type: string
                    volume:
                      type: string
                    volumeUID:
                      type: string
                  type: object
                type: array
              wouldRebuild:
                description: Nothing holds the rebuild, but its policy only observes.
                type: boolean
              zone:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: postprovisionruns.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: PostProvisionRun
    plural: postprovisionruns
    singular: postprovisionrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.component
      name: Component
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.policy
      name: Policy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One occasion of a KubeBlocks component's postProvision action, with its history.
        properties:
          spec:
            description: Which occasion, and what people have asked for it.
            properties:
              cluster:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              clusterUID:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              component:
                description: The component, or the sharding for a sharding's own action.
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              componentUID:
                type: string
              incident:
                description: The incident of that rebuild.
                nullable: true
                type: string
              occasion:
                description: "`initial`, `sharding`, or the OpsRequest of a rebuild."
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              release:
                description: Written by `kbheal post-provision release`.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  by:
                    type: string
                required:
                - by
                - at
                type: object
              retry:
                description: Written by `kbheal post-provision retry`.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  by:
                    type: string
                required:
                - by
                - at
                type: object
            required:
            - cluster
            - clusterUID
            - component
            - occasion
            type: object
          status:
            description: >-
              What kbheal has seen and done. It never holds the action's output, parameters
              or credentials.
            properties:
              attempts:
                items:
                  properties:
                    cause:
                      description: An error code or an exit code.
                      type: string
                    endedAt:
                      format: date-time
                      nullable: true
                      type: string
                    job:
                      nullable: true
                      type: string
                    jobSeen:
                      type: boolean
                    outcome:
                      description: |-
                        Refused: it cannot be run at all, so another attempt is pointless. NotStarted: it was recorded and then certainly
                        not started.
                      enum:
                      - Started
                      - Succeeded
                      - Failed
                      - Unknown
                      - Refused
                      - NotStarted
                      type: string
                    pod:
                      description: The pod that is called, or whose environment the Job copies.
                      type: string
                    podUID:
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                  required:
                  - pod
                  - podUID
                  - startedAt
                  - outcome
                  type: object
                type: array
              byHand:
                description: A person has asked for the present round of attempts.
                type: boolean
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              drain:
                description: >-
                  What is needed to tell that the operator's own attempt is over, and how it
                  ended.
                nullable: true
                properties:
                  agentRestarts:
                    additionalProperties:
                      format: int64
                      minimum: 0
                      type: integer
                    description: How often each pod's kb-agent had restarted before the fence, if at all.
                    type: object
                  beganAt:
                    format: date-time
                    type: string
                  componentStatus:
                    description: >-
                      The Component's phase and observed generation behind the fence. A change shows
                      that the operator has seen it.
                    type: string
                  cutShort:
                    description: A Job of the operator's was stopped while the action may have been under way.
                    type: boolean
                  doomedJobUID:
                    nullable: true
                    type: string
                  idleJobUID:
                    description: >-
                      The operator's Job, if none of its pods could be running the action when kbheal
                      went to stop it.
                    nullable: true
                    type: string
                  jobUID:
                    description: The operator's Job, from when it is seen until kbheal is about to delete it.
                    nullable: true
                    type: string
                  pods:
                    additionalProperties:
                      type: string
                    description: The pods that the operator could call, by name and UID.
                    type: object
                required:
                - beganAt
                type: object
              dueSince:
                description: Since when the precondition has held with the action not done.
                format: date-time
                nullable: true
                type: string
              handedBack:
                description: The mark was removed, so no policy takes the action over again.
                type: boolean
              message:
                type: string
              openedAt:
                format: date-time
                nullable: true
                type: string
              phase:
                enum:
                - Waiting
                - Running
                - Done
                - Failed
                - Stalled
                - Unknown
                - Skipped
                type: string
              policy:
                type: string
              policyHash:
                type: string
              reason:
                type: string
              records:
                description: The audit records, oldest first.
                items:
                  properties:
                    backup:
                      nullable: true
                      type: string
                    event:
                      enum:
                      - PolicyLoaded
                      - PolicyRejected
                      - Detected
                      - Held
                      - HeldTooLong
                      - WouldRebuild
                      - Approved
                      - BackupRequested
                      - RebuildRequested
                      - RebuildAborted
                      - RebuildFailed
                      - Healed
                      - Recovered
                      - Closed
                      - VolumeReleased
                      - PostProvisionWaiting
                      - PostProvisionStarted
                      - PostProvisionSucceeded
                      - PostProvisionFailed
                      - PostProvisionStalled
                      - PostProvisionUnknown
                      - PostProvisionSkipped
                      - PostProvisionFenced
                      - PostProvisionReleased
                      - ProofNotTaken
                      - Proven
                      - AbortFailed
                      - ApprovalVoided
                      - WrittenOff
                      - WriteOffEnded
                      - FenceRequested
                      - Fenced
                      - FenceFailed
                      - FenceReleased
                      - EvacuationRequested
                      - Evacuated
                      - EvacuationEnded
                      - SwitchoverRequested
                      - SwitchedOver
                      - SwitchoverFailed
                      - Declined
                      - Paused
                      - PauseOverdue
                      - Resumed
                      - StalePrimary
                      - StalePrimaryEnded
                      - VolumeKept
                      - VolumeBack
                      - ArchivePinned
                      - ArchiveReleased
                      - StepStarted
                      - StepPassed
                      - StepFailed
                      - RestoreTestStarted
                      - RestoreTestPassed
                      - RestoreTestFailed
                      - RestoreTestInconclusive
                      type: string
                    facts:
                      description: What `when` sees.
                      nullable: true
                      properties:
                        cluster:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            namespaceLabels:
                              additionalProperties:
                                type: string
                              description: For `namespaceSelector`, where the Namespace is known.
                              nullable: true
                              type: object
                            phase:
                              type: string
                          type: object
                        component:
                          properties:
                            definition:
                              type: string
                            healthyReplicas:
                              format: int64
                              type: integer
                            lostReplicas:
                              format: int64
                              type: integer
                            name:
                              type: string
                            phase:
                              type: string
                            replicas:
                              format: int64
                              type: integer
                            serviceKind:
                              type: string
                            sharding:
                              type: string
                          type: object
                        node:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            conditions:
                              additionalProperties:
                                type: string
                              type: object
                            evacuating:
                              type: boolean
                            exists:
                              type: boolean
                            gone:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            ready:
                              type: boolean
                            replaced:
                              type: boolean
                            taints:
                              items:
                                properties:
                                  effect:
                                    type: string
                                  key:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            zone:
                              type: string
                          type: object
                        pod:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            crashLooping:
                              type: boolean
                            exists:
                              type: boolean
                            exitCode:
                              format: int64
                              type: integer
                            healthyTwins:
                              format: int64
                              type: integer
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            message:
                              type: string
                            name:
                              type: string
                            oomKilled:
                              type: boolean
                            passesProof:
                              nullable: true
                              type: boolean
                            phase:
                              type: string
                            ready:
                              type: boolean
                            restarts:
                              format: int64
                              type: integer
                            role:
                              type: string
                            terminating:
                              type: boolean
                            unschedulable:
                              type: boolean
                            waitingReason:
                              type: string
                          type: object
                        volume:
                          properties:
                            local:
                              type: boolean
                            lost:
                              type: boolean
                            storageClass:
                              type: string
                          type: object
                      type: object
                    holds:
                      items:
                        properties:
                          class:
                            description: |-
                              What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                              their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                            enum:
                            - Queue
                            - Wait
                            - Approval
                            - Check
                            - Remedy
                            - null
                            nullable: true
                            type: string
                          message:
                            description: The evidence and the remedy.
                            type: string
                          reason:
                            enum:
                            - InstanceHealthy
                            - NoHealthyPeer
                            - NoPrimary
                            - StalePrimary
                            - NoUsableBackup
                            - NeedsForce
                            - WaitingForOperator
                            - VolumeObjectMissing
                            - NoTargetNode
                            - ClusterBusy
                            - Paused
                            - MassOutage
                            - Budget
                            - OutsideWindow
                            - Backoff
                            - AttemptsExhausted
                            - AwaitingApproval
                            - StaleView
                            - PolicyError
                            - LogUnreadable
                            - VolumeMismatch
                            - RestoreUnfinished
                            - UnsafeForEngine
                            - ProofFailed
                            - Unsupported
                            - VolumeReplaced
                            - Fencing
                            - RiskyFence
                            - StillNeeded
                            - Declined
                            - NotDelegated
                            - VolumeTooSmall
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    message:
                      type: string
                    opsRequest:
                      nullable: true
                      type: string
                    policy:
                      nullable: true
                      type: string
                    policyDocument:
                      description: The deciding policy as JSON, wherever there are facts.
                      nullable: true
                      type: string
                    policyHash:
                      nullable: true
                      type: string
                    revision:
                      nullable: true
                      type: string
                    seq:
                      description: Counts the records of one incident or run, from 1.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - event
                  - message
                  type: object
                type: array
              releaseSeen:
                format: date-time
                nullable: true
                type: string
              retrySeen:
                format: date-time
                nullable: true
                type: string
              roundStart:
                description: The attempts before this index belong to earlier rounds.
                format: int64
                minimum: 0
                type: integer
              since:
                description: When the stage began.
                format: date-time
                nullable: true
                type: string
              stage:
                description: >-
                  In Tracking the action is the operator's; from Fencing to Settling it is
                  kbheal's.
                enum:
                - Tracking
                - Fencing
                - Draining
                - Attempting
                - Settling
                - Releasing
                - Finished
                type: string
              succeededOn:
                description: The pods on which the action has succeeded, whoever ran it.
                items:
                  type: string
                type: array
              targets:
                description: The pods that must all succeed, fixed once one has.
                items:
                  type: string
                type: array
              trigger:
                enum:
                - Rebuild
                - OperatorFailure
                - Provision
                - null
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: directives.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: Directive
    plural: directives
    singular: directive
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.nodes[0].name
      name: Node
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .status.fence.stage
      name: Fence
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An instruction to kbheal that takes cluster-wide rights.
        properties:
          spec:
            description: What is asked for, and by whom.
            properties:
              action:
                description: |-
                  Override shows that an approval or a request comes from the platform. KeepPause carries a Node's pause over its deletion, and
                  KeepLoss the time at which it went down. WriteOff says that a node's disks are gone. Fence has a node switched off.
                  Evacuate moves every instance off a node. Pause holds all healing of a cluster, of a node, or of the fleet.
                enum:
                - Override
                - KeepPause
                - KeepLoss
                - WriteOff
                - Fence
                - Evacuate
                - Pause
                type: string
              at:
                format: date-time
                type: string
              attempt:
                description: The attempt that an override is good for.
                nullable: true
                properties:
                  incident:
                    type: string
                  namespace:
                    type: string
                  number:
                    description: Zero stands for every attempt of a rebuild by hand.
                    format: int64
                    minimum: 0
                    type: integer
                  overrides:
                    items:
                      enum:
                      - InstanceHealthy
                      - NoHealthyPeer
                      - NoPrimary
                      - StalePrimary
                      - NoUsableBackup
                      - NeedsForce
                      - WaitingForOperator
                      - VolumeObjectMissing
                      - NoTargetNode
                      - ClusterBusy
                      - Paused
                      - MassOutage
                      - Budget
                      - OutsideWindow
                      - Backoff
                      - AttemptsExhausted
                      - AwaitingApproval
                      - StaleView
                      - PolicyError
                      - LogUnreadable
                      - VolumeMismatch
                      - RestoreUnfinished
                      - UnsafeForEngine
                      - ProofFailed
                      - Unsupported
                      - VolumeReplaced
                      - Fencing
                      - RiskyFence
                      - StillNeeded
                      - Declined
                      - NotDelegated
                      - VolumeTooSmall
                      type: string
                    type: array
                required:
                - namespace
                - incident
                - number
                - overrides
                type: object
              by:
                type: string
              fence:
                description: How a node is to be fenced, and for which policy and namespace.
                nullable: true
                properties:
                  method:
                    description: What a policy's nodeFencing asks for.
                    properties:
                      acceptsTimer:
                        type: boolean
                      leaseNamespace:
                        type: string
                      namespace:
                        description: Of the template, and so of the remediation.
                        type: string
                      remediator:
                        enum:
                        - FenceAgentsRemediation
                        - SelfNodeRemediation
                        - MachineDeletionRemediation
                        type: string
                      template:
                        type: string
                      timeout:
                        type: string
                    required:
                    - remediator
                    - namespace
                    - template
                    - leaseNamespace
                    - timeout
                    - acceptsTimer
                    type: object
                  namespace:
                    type: string
                  policy:
                    type: string
                  policyHash:
                    type: string
                required:
                - method
                - policy
                - policyHash
                - namespace
                type: object
              nodes:
                description: >-
                  The first is the node in question. An evacuation may go on to name those whose
                  own orders are about to follow.
                items:
                  properties:
                    aliases:
                      description: The names by which volumes refer to it.
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    uid:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              pause:
                description: With neither a cluster nor a node, everything is paused.
                nullable: true
                properties:
                  cluster:
                    type: string
                  namespace:
                    type: string
                  quietUntil:
                    description: The pause goes on after this time, and people are then told of it.
                    format: date-time
                    type: string
                  reason:
                    type: string
                type: object
              undoneBy:
                description: Who has taken a write-off, an evacuation or a pause back.
                nullable: true
                type: string
            required:
            - action
            - by
            - at
            type: object
          status:
            properties:
              fence:
                description: How far a fence has come.
                nullable: true
                properties:
                  downSince:
                    description: >-
                      The Node's last change that this fence knows of. After another, the machine may
                      be running.
                    format: date-time
                    nullable: true
                    type: string
                  message:
                    description: Why it failed, or why it ends.
                    type: string
                  since:
                    format: date-time
                    type: string
                  stage:
                    description: "Wanted: no remediation has been seen yet."
                    enum:
                    - Wanted
                    - Working
                    - Fenced
                    - Failed
                    - Ending
                    - Ended
                    type: string
                  staysOff:
                    type: boolean
                  wasSilent:
                    description: The kubelet was not reporting then.
                    type: boolean
                type: object
              quietUntil:
                description: >-
                  Of the pause as it was last recorded. Another time in the spec shows that the
                  pause has been renewed.
                format: date-time
                nullable: true
                type: string
              records:
                description: The audit records, oldest first.
                items:
                  properties:
                    backup:
                      nullable: true
                      type: string
                    event:
                      enum:
                      - PolicyLoaded
                      - PolicyRejected
                      - Detected
                      - Held
                      - HeldTooLong
                      - WouldRebuild
                      - Approved
                      - BackupRequested
                      - RebuildRequested
                      - RebuildAborted
                      - RebuildFailed
                      - Healed
                      - Recovered
                      - Closed
                      - VolumeReleased
                      - PostProvisionWaiting
                      - PostProvisionStarted
                      - PostProvisionSucceeded
                      - PostProvisionFailed
                      - PostProvisionStalled
                      - PostProvisionUnknown
                      - PostProvisionSkipped
                      - PostProvisionFenced
                      - PostProvisionReleased
                      - ProofNotTaken
                      - Proven
                      - AbortFailed
                      - ApprovalVoided
                      - WrittenOff
                      - WriteOffEnded
                      - FenceRequested
                      - Fenced
                      - FenceFailed
                      - FenceReleased
                      - EvacuationRequested
                      - Evacuated
                      - EvacuationEnded
                      - SwitchoverRequested
                      - SwitchedOver
                      - SwitchoverFailed
                      - Declined
                      - Paused
                      - PauseOverdue
                      - Resumed
                      - StalePrimary
                      - StalePrimaryEnded
                      - VolumeKept
                      - VolumeBack
                      - ArchivePinned
                      - ArchiveReleased
                      - StepStarted
                      - StepPassed
                      - StepFailed
                      - RestoreTestStarted
                      - RestoreTestPassed
                      - RestoreTestFailed
                      - RestoreTestInconclusive
                      type: string
                    facts:
                      description: What `when` sees.
                      nullable: true
                      properties:
                        cluster:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            namespaceLabels:
                              additionalProperties:
                                type: string
                              description: For `namespaceSelector`, where the Namespace is known.
                              nullable: true
                              type: object
                            phase:
                              type: string
                          type: object
                        component:
                          properties:
                            definition:
                              type: string
                            healthyReplicas:
                              format: int64
                              type: integer
                            lostReplicas:
                              format: int64
                              type: integer
                            name:
                              type: string
                            phase:
                              type: string
                            replicas:
                              format: int64
                              type: integer
                            serviceKind:
                              type: string
                            sharding:
                              type: string
                          type: object
                        node:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            conditions:
                              additionalProperties:
                                type: string
                              type: object
                            evacuating:
                              type: boolean
                            exists:
                              type: boolean
                            gone:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            ready:
                              type: boolean
                            replaced:
                              type: boolean
                            taints:
                              items:
                                properties:
                                  effect:
                                    type: string
                                  key:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            zone:
                              type: string
                          type: object
                        pod:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            crashLooping:
                              type: boolean
                            exists:
                              type: boolean
                            exitCode:
                              format: int64
                              type: integer
                            healthyTwins:
                              format: int64
                              type: integer
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            message:
                              type: string
                            name:
                              type: string
                            oomKilled:
                              type: boolean
                            passesProof:
                              nullable: true
                              type: boolean
                            phase:
                              type: string
                            ready:
                              type: boolean
                            restarts:
                              format: int64
                              type: integer
                            role:
                              type: string
                            terminating:
                              type: boolean
                            unschedulable:
                              type: boolean
                            waitingReason:
                              type: string
                          type: object
                        volume:
                          properties:
                            local:
                              type: boolean
                            lost:
                              type: boolean
                            storageClass:
                              type: string
                          type: object
                      type: object
                    holds:
                      items:
                        properties:
                          class:
                            description: |-
                              What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                              their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                            enum:
                            - Queue
                            - Wait
                            - Approval
                            - Check
                            - Remedy
                            - null
                            nullable: true
                            type: string
                          message:
                            description: The evidence and the remedy.
                            type: string
                          reason:
                            enum:
                            - InstanceHealthy
                            - NoHealthyPeer
                            - NoPrimary
                            - StalePrimary
                            - NoUsableBackup
                            - NeedsForce
                            - WaitingForOperator
                            - VolumeObjectMissing
                            - NoTargetNode
                            - ClusterBusy
                            - Paused
                            - MassOutage
                            - Budget
                            - OutsideWindow
                            - Backoff
                            - AttemptsExhausted
                            - AwaitingApproval
                            - StaleView
                            - PolicyError
                            - LogUnreadable
                            - VolumeMismatch
                            - RestoreUnfinished
                            - UnsafeForEngine
                            - ProofFailed
                            - Unsupported
                            - VolumeReplaced
                            - Fencing
                            - RiskyFence
                            - StillNeeded
                            - Declined
                            - NotDelegated
                            - VolumeTooSmall
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    message:
                      type: string
                    opsRequest:
                      nullable: true
                      type: string
                    policy:
                      nullable: true
                      type: string
                    policyDocument:
                      description: The deciding policy as JSON, wherever there are facts.
                      nullable: true
                      type: string
                    policyHash:
                      nullable: true
                      type: string
                    revision:
                      nullable: true
                      type: string
                    seq:
                      description: Counts the records of one incident or run, from 1.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - event
                  - message
                  type: object
                type: array
              stage:
                description: >-
                  How far a write-off, a pause or an evacuation has come. Only a pause is
                  Overdue, and only an evacuation Fulfilled.
                enum:
                - New
                - InForce
                - Overdue
                - Fulfilled
                - Ended
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rebuildrecords.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: RebuildRecord
    plural: rebuildrecords
    singular: rebuildrecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.instance
      name: Instance
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One attempt at a rebuild, kept where tenants cannot write.
        properties:
          spec:
            description: Which attempt it is.
            properties:
              approvedBy:
                type: string
              backup:
                type: string
              cause:
                description: >-
                  The node, gone or being emptied, whose rebuilds count as one towards
                  maxCausesPerHour.
                nullable: true
                type: string
              cluster:
                type: string
              component:
                type: string
              incident:
                type: string
              instance:
                type: string
              isMove:
                description: It moves a replica that is well, so it counts against the budget of moves.
                type: boolean
              lastCopy:
                description: No peer was healthy, so the backup is all that is left of the data.
                type: boolean
              lostAt:
                description: When the instance went down, unless it still served.
                format: date-time
                nullable: true
                type: string
              namesVerified:
                description: The API server has vouched for those names.
                type: boolean
              namespace:
                type: string
              opsRequest:
                type: string
              overrides:
                items:
                  enum:
                  - InstanceHealthy
                  - NoHealthyPeer
                  - NoPrimary
                  - StalePrimary
                  - NoUsableBackup
                  - NeedsForce
                  - WaitingForOperator
                  - VolumeObjectMissing
                  - NoTargetNode
                  - ClusterBusy
                  - Paused
                  - MassOutage
                  - Budget
                  - OutsideWindow
                  - Backoff
                  - AttemptsExhausted
                  - AwaitingApproval
                  - StaleView
                  - PolicyError
                  - LogUnreadable
                  - VolumeMismatch
                  - RestoreUnfinished
                  - UnsafeForEngine
                  - ProofFailed
                  - Unsupported
                  - VolumeReplaced
                  - Fencing
                  - RiskyFence
                  - StillNeeded
                  - Declined
                  - NotDelegated
                  - VolumeTooSmall
                  type: string
                type: array
              policy:
                type: string
              policyHash:
                type: string
              reason:
                description: The approver's reason.
                type: string
              requestedBy:
                description: Who ran `kbheal rebuild` or `kbheal evacuate`.
                type: string
              revision:
                description: The git commit of the policy files.
                type: string
              source:
                enum:
                - LatestFullBackup
                - NewBackup
                - Replica
                - Recommended
                - PointInTime
                - null
                nullable: true
                type: string
              startedAt:
                format: date-time
                type: string
              why:
                description: What was wrong with the instance.
                type: string
              writesLost:
                description: The writes that no other replica is known to have.
                nullable: true
                properties:
                  since:
                    description: The time of the source. Unset if the source has none of those rows.
                    format: date-time
                    nullable: true
                    type: string
                  until:
                    description: When the writes stopped. Unset while they go on.
                    format: date-time
                    nullable: true
                    type: string
                type: object
            required:
            - namespace
            - cluster
            - component
            - instance
            - incident
            - opsRequest
            - startedAt
            type: object
          status:
            description: How far it has come.
            properties:
              bytes:
                description: How much data there is to copy, as far as that is known.
                format: int64
                minimum: 0
                type: integer
              deadline:
                description: It counts towards maxConcurrent no longer than this, whatever its Incident says.
                format: date-time
                type: string
              endedAt:
                format: date-time
                nullable: true
                type: string
              message:
                description: Why it did not heal.
                type: string
              outcome:
                description: "Unknown: its Incident was deleted, or has lost the attempt."
                enum:
                - BackingUp
                - Rebuilding
                - Withdrawn
                - Aborted
                - Failed
                - Unverified
                - Healed
                - Unknown
                type: string
              proof:
                enum:
                - Proven
                - NoProof
                - NotTaken
                - Approved
                - Superseded
                - null
                nullable: true
                type: string
              scheduleTimeout:
                type: string
              since:
                description: When the guards last let it go ahead.
                format: date-time
                type: string
              targetNode:
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: copyaccounts.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: CopyAccount
    plural: copyaccounts
    singular: copyaccount
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.stalePrimary.instance
      name: Stale Primary
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where one KubeBlocks component's rows are, as kbheal has observed.
        properties:
          spec:
            description: Which component, and what people have decided about its copies.
            properties:
              cluster:
                type: string
              component:
                type: string
              namespace:
                type: string
              orders:
                items:
                  description: >-
                    Written by `kbheal copies release`, `kbheal copies accept` and `kbheal
                    test-restore`. Each is carried out once.
                  properties:
                    by:
                      type: string
                    number:
                      format: int64
                      minimum: 0
                      type: integer
                    subject:
                      description: >-
                        The UID of the volume or the backup that is given up, the time at which the
                        stale primary took over, or a test.
                      type: string
                  required:
                  - number
                  - by
                  - subject
                  type: object
                type: array
            required:
            - namespace
            - cluster
            - component
            type: object
          status:
            description: What kbheal has observed.
            properties:
              areUnlike:
                description: The replicas are not known to hold the same data, so none stands in for another.
                type: boolean
              clusterUID:
                type: string
              copies:
                items:
                  description: The volumes that one instance has, or had.
                  properties:
                    hasMissedRows:
                      description: >-
                        It is new, or was down while rows were written, and has not been seen to catch
                        up.
                      type: boolean
                    instance:
                      type: string
                    isAhead:
                      description: It may hold rows that the primary lacks.
                      type: boolean
                    isCovered:
                      description: Before it was replaced, the recipe's check found another copy of all its data.
                      type: boolean
                    isGivenUp:
                      type: boolean
                    isInReach:
                      description: Whether its node is Ready, once people have been told that it is kept.
                      nullable: true
                      type: boolean
                    leadsSince:
                      description: Since when it has been the latest copy to take writes.
                      format: date-time
                      nullable: true
                      type: string
                    place:
                      description: "Up and Down: an instance's. Offline: it has its claims, but its instance is stopped or offline. Left: it has no claim."
                      enum:
                      - Up
                      - Down
                      - Offline
                      - Left
                      type: string
                    readySince:
                      description: Tells one spell of the leader's pod from the next.
                      format: date-time
                      nullable: true
                      type: string
                    rivalsSince:
                      description: Since when it has called itself the primary beside the leader.
                      format: date-time
                      nullable: true
                      type: string
                    since:
                      description: When it came to that place.
                      format: date-time
                      type: string
                    verdict:
                      description: >-
                        What its proof says. A no has to last before it counts, and then stands until
                        there is a yes.
                      enum:
                      - Untaken
                      - Passes
                      - Fails
                      type: string
                    volumes:
                      items:
                        properties:
                          name:
                            type: string
                          uid:
                            description: Empty if the object was gone at first sight.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    wasPrimary:
                      type: boolean
                    wholeUntil:
                      description: >-
                        The time up to which it is known to have every row. It stands still here while
                        the copy leads or passes.
                      format: date-time
                      nullable: true
                      type: string
                  type: object
                type: array
              doubts:
                description: >-
                  When replicas were failing their proof. Backups of them from those times are
                  not restored.
                items:
                  properties:
                    from:
                      format: date-time
                      type: string
                    instance:
                      type: string
                    until:
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - instance
                  - from
                  type: object
                type: array
              fork:
                description: The database has gone back in time, so its history forks here.
                nullable: true
                properties:
                  at:
                    description: When the restored copy began to take writes.
                    format: date-time
                    type: string
                  isBackedUp:
                    description: A full backup has been taken since.
                    type: boolean
                  until:
                    description: The time up to which it has the earlier writes.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              ordersTaken:
                description: The number of the last order that has been carried out.
                format: int64
                minimum: 0
                type: integer
              pin:
                description: >-
                  The log archive and the backups that kbheal keeps from expiring, because the
                  last copy was lost.
                nullable: true
                properties:
                  backups:
                    items:
                      properties:
                        expires:
                          description: The expiration to give back.
                          format: date-time
                          nullable: true
                          type: string
                        isArchive:
                          type: boolean
                        name:
                          type: string
                        uid:
                          type: string
                      type: object
                    type: array
                  isOver:
                    description: The backups are being handed back to the operator.
                    type: boolean
                  isOvertaken:
                    description: A copy that may lack the archived rows has become the primary.
                    type: boolean
                  volume:
                    description: The first volume of that copy.
                    type: string
                type: object
              records:
                description: The audit records, oldest first.
                items:
                  properties:
                    backup:
                      nullable: true
                      type: string
                    event:
                      enum:
                      - PolicyLoaded
                      - PolicyRejected
                      - Detected
                      - Held
                      - HeldTooLong
                      - WouldRebuild
                      - Approved
                      - BackupRequested
                      - RebuildRequested
                      - RebuildAborted
                      - RebuildFailed
                      - Healed
                      - Recovered
                      - Closed
                      - VolumeReleased
                      - PostProvisionWaiting
                      - PostProvisionStarted
                      - PostProvisionSucceeded
                      - PostProvisionFailed
                      - PostProvisionStalled
                      - PostProvisionUnknown
                      - PostProvisionSkipped
                      - PostProvisionFenced
                      - PostProvisionReleased
                      - ProofNotTaken
                      - Proven
                      - AbortFailed
                      - ApprovalVoided
                      - WrittenOff
                      - WriteOffEnded
                      - FenceRequested
                      - Fenced
                      - FenceFailed
                      - FenceReleased
                      - EvacuationRequested
                      - Evacuated
                      - EvacuationEnded
                      - SwitchoverRequested
                      - SwitchedOver
                      - SwitchoverFailed
                      - Declined
                      - Paused
                      - PauseOverdue
                      - Resumed
                      - StalePrimary
                      - StalePrimaryEnded
                      - VolumeKept
                      - VolumeBack
                      - ArchivePinned
                      - ArchiveReleased
                      - StepStarted
                      - StepPassed
                      - StepFailed
                      - RestoreTestStarted
                      - RestoreTestPassed
                      - RestoreTestFailed
                      - RestoreTestInconclusive
                      type: string
                    facts:
                      description: What `when` sees.
                      nullable: true
                      properties:
                        cluster:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            namespaceLabels:
                              additionalProperties:
                                type: string
                              description: For `namespaceSelector`, where the Namespace is known.
                              nullable: true
                              type: object
                            phase:
                              type: string
                          type: object
                        component:
                          properties:
                            definition:
                              type: string
                            healthyReplicas:
                              format: int64
                              type: integer
                            lostReplicas:
                              format: int64
                              type: integer
                            name:
                              type: string
                            phase:
                              type: string
                            replicas:
                              format: int64
                              type: integer
                            serviceKind:
                              type: string
                            sharding:
                              type: string
                          type: object
                        node:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            conditions:
                              additionalProperties:
                                type: string
                              type: object
                            evacuating:
                              type: boolean
                            exists:
                              type: boolean
                            gone:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            ready:
                              type: boolean
                            replaced:
                              type: boolean
                            taints:
                              items:
                                properties:
                                  effect:
                                    type: string
                                  key:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            zone:
                              type: string
                          type: object
                        pod:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            crashLooping:
                              type: boolean
                            exists:
                              type: boolean
                            exitCode:
                              format: int64
                              type: integer
                            healthyTwins:
                              format: int64
                              type: integer
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            message:
                              type: string
                            name:
                              type: string
                            oomKilled:
                              type: boolean
                            passesProof:
                              nullable: true
                              type: boolean
                            phase:
                              type: string
                            ready:
                              type: boolean
                            restarts:
                              format: int64
                              type: integer
                            role:
                              type: string
                            terminating:
                              type: boolean
                            unschedulable:
                              type: boolean
                            waitingReason:
                              type: string
                          type: object
                        volume:
                          properties:
                            local:
                              type: boolean
                            lost:
                              type: boolean
                            storageClass:
                              type: string
                          type: object
                      type: object
                    holds:
                      items:
                        properties:
                          class:
                            description: |-
                              What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                              their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                            enum:
                            - Queue
                            - Wait
                            - Approval
                            - Check
                            - Remedy
                            - null
                            nullable: true
                            type: string
                          message:
                            description: The evidence and the remedy.
                            type: string
                          reason:
                            enum:
                            - InstanceHealthy
                            - NoHealthyPeer
                            - NoPrimary
                            - StalePrimary
                            - NoUsableBackup
                            - NeedsForce
                            - WaitingForOperator
                            - VolumeObjectMissing
                            - NoTargetNode
                            - ClusterBusy
                            - Paused
                            - MassOutage
                            - Budget
                            - OutsideWindow
                            - Backoff
                            - AttemptsExhausted
                            - AwaitingApproval
                            - StaleView
                            - PolicyError
                            - LogUnreadable
                            - VolumeMismatch
                            - RestoreUnfinished
                            - UnsafeForEngine
                            - ProofFailed
                            - Unsupported
                            - VolumeReplaced
                            - Fencing
                            - RiskyFence
                            - StillNeeded
                            - Declined
                            - NotDelegated
                            - VolumeTooSmall
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    message:
                      type: string
                    opsRequest:
                      nullable: true
                      type: string
                    policy:
                      nullable: true
                      type: string
                    policyDocument:
                      description: The deciding policy as JSON, wherever there are facts.
                      nullable: true
                      type: string
                    policyHash:
                      nullable: true
                      type: string
                    revision:
                      nullable: true
                      type: string
                    seq:
                      description: Counts the records of one incident or run, from 1.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - event
                  - message
                  type: object
                type: array
              stalePrimary:
                description: >-
                  The primary's role went to a replica that was known to be stale, and nobody has
                  accepted that.
                nullable: true
                properties:
                  instance:
                    type: string
                  since:
                    format: date-time
                    type: string
                  wholeUntil:
                    format: date-time
                    nullable: true
                    type: string
                required:
                - instance
                - since
                type: object
              tests:
                description: The tests of its backups.
                nullable: true
                properties:
                  asked:
                    description: What `kbheal test-restore` has ordered.
                    nullable: true
                    properties:
                      backup:
                        description: Empty for what kbheal would choose.
                        type: string
                      order:
                        format: int64
                        minimum: 0
                        type: integer
                    type: object
                  due:
                    description: The next time of the schedule.
                    format: date-time
                    nullable: true
                    type: string
                  owedSince:
                    description: The first time of the schedule for which no test has passed or failed.
                    format: date-time
                    nullable: true
                    type: string
                  results:
                    description: >-
                      The latest, the latest that has passed, and each failure whose backup still
                      exists. The oldest comes first.
                    items:
                      properties:
                        bytes:
                          format: int64
                          minimum: 0
                          type: integer
                        cluster:
                          description: The trial cluster.
                          type: string
                        deadline:
                          format: date-time
                          type: string
                        endedAt:
                          format: date-time
                          type: string
                        failedCheck:
                          description: >-
                            The hash of the check that has failed it. The failure counts only while that
                            check is in force.
                          type: string
                        message:
                          type: string
                        of:
                          description: Unset if there was nothing to restore.
                          nullable: true
                          properties:
                            archive:
                              nullable: true
                              type: string
                            backup:
                              type: string
                            backupUID:
                              type: string
                            method:
                              description: That of the full backup on which it rests.
                              type: string
                            until:
                              description: The time up to which it has the writes.
                              format: date-time
                              type: string
                          required:
                          - backup
                          - backupUID
                          - method
                          - until
                          type: object
                        order:
                          description: The number of the order, or 0 for a test on schedule.
                          format: int64
                          minimum: 0
                          type: integer
                        outcome:
                          enum:
                          - Passed
                          - Failed
                          - Inconclusive
                          type: string
                        startedAt:
                          format: date-time
                          type: string
                      type: object
                    type: array
                  running:
                    nullable: true
                    properties:
                      bytes:
                        format: int64
                        minimum: 0
                        type: integer
                      cluster:
                        description: The trial cluster.
                        type: string
                      deadline:
                        format: date-time
                        type: string
                      of:
                        description: Unset if there was nothing to restore.
                        nullable: true
                        properties:
                          archive:
                            nullable: true
                            type: string
                          backup:
                            type: string
                          backupUID:
                            type: string
                          method:
                            description: That of the full backup on which it rests.
                            type: string
                          until:
                            description: The time up to which it has the writes.
                            format: date-time
                            type: string
                        required:
                        - backup
                        - backupUID
                        - method
                        - until
                        type: object
                      order:
                        description: The number of the order, or 0 for a test on schedule.
                        format: int64
                        minimum: 0
                        type: integer
                      startedAt:
                        format: date-time
                        type: string
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healingpolicies.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: HealingPolicy
    plural: healingpolicies
    singular: healingpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[0].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[0].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A team's own policy. It counts where a Delegation in the platform's files
          covers its namespace.
        properties:
          spec:
            description: As in a policy file. `kbheal schema HealingPolicy` prints its fields.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              conditions:
                description: Ready is True while the policy counts.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healingpauses.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: HealingPause
    plural: healingpauses
    singular: healingpause
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A team's pause of the Cluster that has this name.
        properties:
          spec:
            description: Who has paused the cluster, and why.
            properties:
              at:
                format: date-time
                type: string
              by:
                maxLength: 500
                type: string
              quietUntil:
                description: The pause goes on after this time, and people are then told of it.
                format: date-time
                type: string
              reason:
                maxLength: 500
                type: string
              undoneBy:
                description: Who has taken it back.
                maxLength: 500
                nullable: true
                type: string
            required:
            - by
            - at
            - quietUntil
            type: object
          status:
            properties:
              fence:
                description: How far a fence has come.
                nullable: true
                properties:
                  downSince:
                    description: >-
                      The Node's last change that this fence knows of. After another, the machine may
                      be running.
                    format: date-time
                    nullable: true
                    type: string
                  message:
                    description: Why it failed, or why it ends.
                    type: string
                  since:
                    format: date-time
                    type: string
                  stage:
                    description: "Wanted: no remediation has been seen yet."
                    enum:
                    - Wanted
                    - Working
                    - Fenced
                    - Failed
                    - Ending
                    - Ended
                    type: string
                  staysOff:
                    type: boolean
                  wasSilent:
                    description: The kubelet was not reporting then.
                    type: boolean
                type: object
              quietUntil:
                description: >-
                  Of the pause as it was last recorded. Another time in the spec shows that the
                  pause has been renewed.
                format: date-time
                nullable: true
                type: string
              records:
                description: The audit records, oldest first.
                items:
                  properties:
                    backup:
                      nullable: true
                      type: string
                    event:
                      enum:
                      - PolicyLoaded
                      - PolicyRejected
                      - Detected
                      - Held
                      - HeldTooLong
                      - WouldRebuild
                      - Approved
                      - BackupRequested
                      - RebuildRequested
                      - RebuildAborted
                      - RebuildFailed
                      - Healed
                      - Recovered
                      - Closed
                      - VolumeReleased
                      - PostProvisionWaiting
                      - PostProvisionStarted
                      - PostProvisionSucceeded
                      - PostProvisionFailed
                      - PostProvisionStalled
                      - PostProvisionUnknown
                      - PostProvisionSkipped
                      - PostProvisionFenced
                      - PostProvisionReleased
                      - ProofNotTaken
                      - Proven
                      - AbortFailed
                      - ApprovalVoided
                      - WrittenOff
                      - WriteOffEnded
                      - FenceRequested
                      - Fenced
                      - FenceFailed
                      - FenceReleased
                      - EvacuationRequested
                      - Evacuated
                      - EvacuationEnded
                      - SwitchoverRequested
                      - SwitchedOver
                      - SwitchoverFailed
                      - Declined
                      - Paused
                      - PauseOverdue
                      - Resumed
                      - StalePrimary
                      - StalePrimaryEnded
                      - VolumeKept
                      - VolumeBack
                      - ArchivePinned
                      - ArchiveReleased
                      - StepStarted
                      - StepPassed
                      - StepFailed
                      - RestoreTestStarted
                      - RestoreTestPassed
                      - RestoreTestFailed
                      - RestoreTestInconclusive
                      type: string
                    facts:
                      description: What `when` sees.
                      nullable: true
                      properties:
                        cluster:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            namespaceLabels:
                              additionalProperties:
                                type: string
                              description: For `namespaceSelector`, where the Namespace is known.
                              nullable: true
                              type: object
                            phase:
                              type: string
                          type: object
                        component:
                          properties:
                            definition:
                              type: string
                            healthyReplicas:
                              format: int64
                              type: integer
                            lostReplicas:
                              format: int64
                              type: integer
                            name:
                              type: string
                            phase:
                              type: string
                            replicas:
                              format: int64
                              type: integer
                            serviceKind:
                              type: string
                            sharding:
                              type: string
                          type: object
                        node:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            conditions:
                              additionalProperties:
                                type: string
                              type: object
                            evacuating:
                              type: boolean
                            exists:
                              type: boolean
                            gone:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            ready:
                              type: boolean
                            replaced:
                              type: boolean
                            taints:
                              items:
                                properties:
                                  effect:
                                    type: string
                                  key:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            zone:
                              type: string
                          type: object
                        pod:
                          properties:
                            alerts:
                              items:
                                type: string
                              nullable: true
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            crashLooping:
                              type: boolean
                            exists:
                              type: boolean
                            exitCode:
                              format: int64
                              type: integer
                            healthyTwins:
                              format: int64
                              type: integer
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            message:
                              type: string
                            name:
                              type: string
                            oomKilled:
                              type: boolean
                            passesProof:
                              nullable: true
                              type: boolean
                            phase:
                              type: string
                            ready:
                              type: boolean
                            restarts:
                              format: int64
                              type: integer
                            role:
                              type: string
                            terminating:
                              type: boolean
                            unschedulable:
                              type: boolean
                            waitingReason:
                              type: string
                          type: object
                        volume:
                          properties:
                            local:
                              type: boolean
                            lost:
                              type: boolean
                            storageClass:
                              type: string
                          type: object
                      type: object
                    holds:
                      items:
                        properties:
                          class:
                            description: |-
                              What ends a hold. Queue and Wait pass by themselves, and a Queue waits only for kbheal's own rebuilds, which raise
                              their own alerts. The others need a person: for an Approval, a Check of the data, or a Remedy.
                            enum:
                            - Queue
                            - Wait
                            - Approval
                            - Check
                            - Remedy
                            - null
                            nullable: true
                            type: string
                          message:
                            description: The evidence and the remedy.
                            type: string
                          reason:
                            enum:
                            - InstanceHealthy
                            - NoHealthyPeer
                            - NoPrimary
                            - StalePrimary
                            - NoUsableBackup
                            - NeedsForce
                            - WaitingForOperator
                            - VolumeObjectMissing
                            - NoTargetNode
                            - ClusterBusy
                            - Paused
                            - MassOutage
                            - Budget
                            - OutsideWindow
                            - Backoff
                            - AttemptsExhausted
                            - AwaitingApproval
                            - StaleView
                            - PolicyError
                            - LogUnreadable
                            - VolumeMismatch
                            - RestoreUnfinished
                            - UnsafeForEngine
                            - ProofFailed
                            - Unsupported
                            - VolumeReplaced
                            - Fencing
                            - RiskyFence
                            - StillNeeded
                            - Declined
                            - NotDelegated
                            - VolumeTooSmall
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    message:
                      type: string
                    opsRequest:
                      nullable: true
                      type: string
                    policy:
                      nullable: true
                      type: string
                    policyDocument:
                      description: The deciding policy as JSON, wherever there are facts.
                      nullable: true
                      type: string
                    policyHash:
                      nullable: true
                      type: string
                    revision:
                      nullable: true
                      type: string
                    seq:
                      description: Counts the records of one incident or run, from 1.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - event
                  - message
                  type: object
                type: array
              stage:
                description: >-
                  How far a write-off, a pause or an evacuation has come. Only a pause is
                  Overdue, and only an evacuation Fulfilled.
                enum:
                - New
                - InForce
                - Overdue
                - Fulfilled
                - Ended
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inquiries.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: Inquiry
    plural: inquiries
    singular: inquiry
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A command's question to the daemon. It lasts for a moment.
        properties:
          spec:
            description: What a kbheal command wants to know. Its form belongs to one release.
            properties:
              daemon:
                description: In the daemon's namespace, the name of its Lease.
                maxLength: 253
                type: string
              question:
                maxLength: 65536
                type: string
            required:
            - question
            type: object
          status:
            properties:
              answer:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healingstatuses.kbheal.io
spec:
  group: kbheal.io
  names:
    kind: HealingStatus
    plural: healingstatuses
    singular: healingstatus
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .status.conditions[0].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[0].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Which policy files a kbheal has in force. Its leader writes the status.
        properties:
          spec:
            properties:
              filesHash:
                description: >-
                  The hash of the policy files that kbheal is about to get. The status is current
                  only once it has judged them.
                type: string
            type: object
          status:
            properties:
              alertsUnknown:
                description: Why Prometheus' alerts are unknown, while a policy reads them.
                type: string
              conditions:
                description: Ready is False while the policy files on disk are rejected.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              doneAbout:
                additionalProperties:
                  format: date-time
                  type: string
                description: By cause, when its last rebuild is expected to end.
                type: object
              filesHash:
                description: >-
                  Of the files that Ready is about. It is the SHA-256 of what sha256sum prints
                  for them, in the order of their names.
                type: string
              observeOnly:
                type: boolean
              observedGeneration:
                description: Behind the object's generation while the spec names other files.
                format: int64
                type: integer
              outage:
                description: Why the outage breaker holds, if it does.
                type: string
              policyHash:
                type: string
              rejectedRevision:
                type: string
              revision:
                description: The git commit of the policies in force, where it is known.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
