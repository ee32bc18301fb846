//! What each hold means, in general. The manual's page of holds is generated from this wording.
//!
//! The message of a [`Hold`](crate::hold::Hold) has the evidence of one case. Links are relative to `docs/reference`.

use crate::hold::Reason;

pub struct Help {
    pub cause: &'static str,
    pub remedy: &'static str,
}

impl Reason {
    /// The match has no wildcard, so that a new hold has to explain itself.
    pub fn help(self) -> Help {
        match self {
            Self::InstanceHealthy => Help {
                cause: "The policy matches a healthy instance, and has neither `allowReady` nor `evacuate`. Or the \
                        instance is one that kbheal [never rebuilds while it is Ready](../tasks/repair-a-replica.md#the-rules).",
                remedy: "Narrow the policy's `when`, or do what the message says.",
            },
            Self::StillNeeded => Help {
                cause: "The instance is Ready, and its component cannot do without it just now. Another instance is \
                        down or is being rebuilt, or this one has yet to hand over as the primary. The hold also \
                        applies if a policy for Ready replicas matches a pod that has been unready for less than two \
                        minutes.",
                remedy: "Wait, or repair the other instance.",
            },
            Self::NoHealthyPeer => Help {
                cause: "No other replica is healthy.",
                remedy: "Bring one back. If a drain has evicted the instance and its disk is whole, run `kubectl \
                         uncordon`; `allowDataLoss` does not lift the hold then. Otherwise `allowDataLoss` lifts it if \
                         there is no other replica, or if all their disks are known to be gone. An out-of-service \
                         taint does not show that a disk is gone.",
            },
            Self::NoPrimary => Help {
                cause: "The component has a primary role and healthy peers, but none or several of them are primary. \
                        Or the primary was itself rebuilt and has yet to pass its proof. kbheal believes a pod's role \
                        only while the pod is healthy. A recipe with `severalPrimaries` turns this guard off.",
                remedy: "Wait for the failover, or promote a peer.",
            },
            Self::StalePrimary => Help {
                cause: "The primary's role went to a replica that is known to lack rows. Or the replica that is to be \
                        repaired may hold rows that the primary lacks.",
                remedy: "[Decide which rows count](../tasks/find-the-rows.md#after-a-stale-failover). If the Incident \
                         is `Unverified`, approve it afterwards.",
            },
            Self::NoUsableBackup => Help {
                cause: "None of the policy's [sources](policies.md#sources) is available. The message says why each \
                        backup was passed over.",
                remedy: "Take the backup that the message names, or add a source.",
            },
            Self::UnsafeForEngine => Help {
                cause: "The engine's recipe says that this rebuild [does harm](recipes.md#what-is-unsafe), or leaves \
                        it to a person. Or the only usable backup is [in doubt](policies.md#sources). Or the engine \
                        says that it is [paused](recipes.md#a-paused-engine). Or one of the recipe's \
                        [steps](recipes.md#steps) is being taken, or may have cut off a member that has come back.",
                remedy: "Follow the advice in the message.",
            },
            Self::NeedsForce => Help {
                cause: "The pod is bound to a node that is not Ready but still exists.",
                remedy: "Make sure that the machine is off. Then delete the Node, or taint it out-of-service. Or set \
                         `nodeFencing` or `force` in the policy. An override sets `force` in the OpsRequest.",
            },
            Self::WaitingForOperator => Help {
                cause: "The instance has no Pod, or the operator has not noticed the loss. Or the component is \
                        `OrderedReady`, and an earlier instance is unhealthy.",
                remedy: "Wait about a minute. If the hold lasts, a failing lifecycle action may have frozen the \
                         component's phase. On KubeBlocks 1.x, a cluster that lost a node while it was stopped also \
                         stays in `Starting`. In those cases, override the hold, which sets `force` in the OpsRequest. \
                         A policy with `force` does so by itself after two minutes. No override helps while there is \
                         no Pod.",
            },
            Self::VolumeObjectMissing => Help {
                cause: "The old claim is unbound, or its PersistentVolume is gone, so the operator would hang. A claim \
                        that still waits for the volume of an earlier attempt does not count.",
                remedy: "Create the placeholder volume that the message gives, because kbheal has no right to create \
                         volumes. The new volume inherits the placeholder's reclaim policy, `Retain`.",
            },
            Self::NoTargetNode => Help {
                cause: "No node [fits](../design/safety.md#the-choice-of-node) the pod and its new claims, or those \
                        claims would have no storage class.",
                remedy: "Add, uncordon or free a node, or let kbheal [ask an autoscaler](../tasks/autoscalers.md) for \
                         one. Or override the hold and name a node with `--target-node NODE`. \
                         That node may be cordoned, or look full or short of storage, but Kubernetes has to schedule \
                         the restore there within `scheduleTimeout`. kbheal refuses a node that is not Ready, is \
                         paused or is being emptied, and one that the pod's selector, affinities, topology spread or \
                         tolerations rule out. The hold then stays and says why.",
            },
            Self::VolumeTooSmall => Help {
                cause: "The old claim requests more than the new one would, as after a person or an autoresizer has \
                        expanded it. The operator makes the new claim from the component's `volumeClaimTemplates`. \
                        kbheal compares only the two requests, and does not know how much of a disk is in use. \
                        `kbheal drill` finds such claims beforehand.",
                remedy: "Raise the size in the Cluster's `volumeClaimTemplates`. If the data fits, or a webhook \
                         enlarges new claims, override the hold.",
            },
            Self::ClusterBusy => Help {
                cause: "The cluster is being created, restored or deleted, or it is stopped, or it has an unfinished \
                        OpsRequest. Or a rebuilt peer has yet to pass its proof.",
                remedy: "Wait, start the cluster, or end that OpsRequest.",
            },
            Self::Paused => Help {
                cause: "Someone has run `kbheal pause`. Or the Cluster or the Node has the annotation \
                        `kbheal.io/paused`, with any value but `false`. If such a Node is deleted, kbheal keeps its \
                        pause as if someone had run `kbheal pause --node`.",
                remedy: "Run `kbheal resume`, or remove the annotation. An override lifts only an annotation's pause.",
            },
            Self::Declined => Help {
                cause: "Someone has run `kbheal reject` or `kbheal abort`.",
                remedy: "Run `kbheal approve`, if the rebuild should go ahead after all.",
            },
            Self::NotDelegated => Help {
                cause: "A team's request or approval needs more than the namespace's \
                        [Delegation](../tasks/teams.md#delegate-a-namespace) gives, or there is none.",
                remedy: "Ask someone with cluster-wide rights to run `kbheal approve`.",
            },
            Self::MassOutage => Help {
                cause: "More than `maxNodesDown` nodes are down, counting deleted ones. Or a zone has two or more \
                        nodes, and all are down. Or such an outage has only just ended. Only nodes that hold instances \
                        count. The repair of a Ready replica is also held if \
                        [most replicas look broken](../tasks/repair-a-replica.md#the-rules).",
                remedy: "Find the common cause. If the disks really are gone, \
                         [write the nodes off](../tasks/lose-a-node.md#when-many-nodes-are-down).",
            },
            Self::Budget => Help {
                cause: "The limit `maxConcurrent`, `autoPerFleet`, `autoPerNode`, `maxPerHour` or `maxCausesPerHour` is \
                    reached. Or it is a move, and a lost node comes first. Or the \
                        operator has the [swap race](kubeblocks.md), and another rebuild has yet to swap. After five \
                        minutes, the message names the OpsRequest that is in the way.",
                remedy: "Wait for [a turn](../tasks/lose-a-node.md#the-queue), or raise the limit. Do not override a \
                         wait for another swap, because the two rebuilds could get each other's volumes.",
            },
            Self::OutsideWindow => {
                Help { cause: "None of the policy's `windows` is open.", remedy: "Wait, or override the hold." }
            }
            Self::Backoff => Help {
                cause: "Less than `retry.backoff` ago an attempt failed, or healed a trouble that has returned.",
                remedy: "Wait, or override the hold.",
            },
            Self::AttemptsExhausted => Help {
                cause: "The instance has used the `retry.maxAttempts` that it is allowed in 24 hours.",
                remedy: "Find out why the attempts did not help. Then override the hold.",
            },
            Self::AwaitingApproval => Help {
                cause: "The policy is in Approve mode, or [this engine](engines.md#after-an-approval) needs an \
                        approval. Or a fence is risky or has failed.",
                remedy: "Read the card that `kbheal approve --dry-run` prints. If the node \
                         has only stopped answering, make sure that the machine is off. Then run `kbheal approve`.",
            },
            Self::Fencing => Help {
                cause: "The instance's node has to be [fenced](../tasks/lose-a-node.md#fence-nodes) first, is being \
                        fenced, or was rebooted less than ten minutes ago.",
                remedy: "Wait. If you have switched the machine off yourself, override the hold.",
            },
            Self::RiskyFence => Help {
                cause: "A fence stops every database on its node, and this one may do harm. The node has an only copy, \
                        which is a local volume with no healthy peer on another node, or one of an engine whose \
                        replicas are not copies of each other. Or an instance on the node is paused, or someone has \
                        overridden a closed window. Or the daemon is limited to some namespaces, and cannot know what \
                        else is on the node. Or the node is part of the control plane, or has the label \
                        `remediation.medik8s.io/exclude-from-remediation=true`.",
                remedy: "Run `kbheal approve`, which lifts this hold without `--override`.",
            },
            Self::StaleView => Help {
                cause: "One of kbheal's watches has lost contact with the API server, or kbheal cannot decode an \
                        object of this component.",
                remedy: "Check the API server, or correct the object.",
            },
            Self::PolicyError => Help {
                cause: "The policy's `when` failed to evaluate, or reads a [signal](policies.md#signals) that has \
                        become unknown. No policy of lower priority takes over.",
                remedy: "Correct the policy.",
            },
            Self::LogUnreadable => Help {
                cause: "The policy's `logMatches` or `logShows: Damage` needs a log that kbheal cannot read. No policy \
                        of lower priority takes over.",
                remedy: "Check the kubelet, and kbheal's right to `pods/log`.",
            },
            Self::VolumeMismatch => Help {
                cause: "After a rebuild, the instance is on a volume that this rebuild did not make. This holds every \
                        rebuild in its namespace.",
                remedy: "Check the data of this cluster, and of any other that the message names. Then approve the \
                         Incident that the message names.",
            },
            Self::VolumeReplaced => Help {
                cause: "A person or a storage driver has given the instance another volume, which may be empty or old. \
                        Its proof says no or cannot be taken, or no healthy peer had the data. Or the instance had \
                        recovered, and the operator swapped its volume all the same.",
                remedy: "Check the data. The Incident's `status.keptVolumes` names the volumes that kbheal has kept. \
                         Then approve the Incident.",
            },
            Self::Unsupported => Help {
                cause: "The operator would get this rebuild wrong. Its release is unknown to kbheal, the Cluster \
                        belongs to a KubeBlocks 0.9 that runs beside it, or the release \
                        [cannot rebuild shards](kubeblocks.md). Or the instance's template has volumes of its own, or \
                        the component has `enableInstanceAPI`.",
                remedy: "Repair the instance by hand, or override the hold. With `enableInstanceAPI`, the request then \
                         names no node.",
            },
            Self::RestoreUnfinished => Help {
                cause: "The instance runs, but the last stage of its restore did not finish, or its recipe's step `after` failed.",
                remedy: "Check the data. Then approve the Incident.",
            },
            Self::ProofFailed => Help {
                cause: "The rebuilt replica is Ready but has failed [its proof](recipes.md#proofs), and kbheal cannot \
                        try again.",
                remedy: "Read the advice in the message, and run `kbheal rebuild INSTANCE --from SOURCE` with another \
                         source. Approve the Incident only if you have seen that the data is whole.",
            },
        }
    }
}
