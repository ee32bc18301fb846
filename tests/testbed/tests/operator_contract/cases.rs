//! What the real operator does. It plays these cases, and so do its stand-in and the operator in memory.
//!
//! Each case has a backed-up cluster of two replicas and a spare node, and is about the primary.

use Step::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Each loss lasts until the Cluster's phase shows it.
    DeleteNode,
    /// The pod is evicted, but stays Terminating with its role.
    PowerOffNode,
    Corrupt,
    CorruptPeer,
    Repair,
    DeleteVolume,
    RetainVolume,
    PurgePod,
    FailRestore,
    HoldRestore,
    ResumeRestore,
    /// In place, onto the spare node, with no timeout.
    Request {
        backup: bool,
        force: bool,
    },
    /// Sets `timeoutSeconds` to 1.
    ExpireRequest,
    DeleteRequest,

    ExpectTemporaryClaim,
    /// The request is Running and stays so, and the pod is the one that it found.
    ExpectHang,
    /// The request's last phase, and words from the cause that it gives.
    ExpectEnd(&'static str, &'static str),
    ExpectOldVolumeInUse,
    ExpectOldVolumeReleased,
    ExpectOldVolumeGone,
    /// The instance runs on the spare node, and the Cluster is Running. A marked volume names the request.
    ExpectNewVolume {
        marked: bool,
        reclaim_policy: &'static str,
    },
}

const UNFORCED: Step = Request { backup: true, force: false };
const FORCED: Step = Request { backup: true, force: true };
const EMPTY: Step = Request { backup: false, force: false };
const SUCCESS: Step = ExpectEnd("Succeed", "");
const RESTORED: Step = ExpectNewVolume { marked: true, reclaim_policy: "Delete" };

pub fn cases(is_before_1_1: bool) -> Vec<(&'static str, Vec<Step>)> {
    let mut cases = vec![
        (
            "a Running cluster is refused",
            vec![UNFORCED, ExpectEnd("Failed", "forbidden when Cluster.status.phase=Running"), ExpectOldVolumeInUse],
        ),
        (
            "a healthy instance is refused",
            vec![CorruptPeer, UNFORCED, ExpectEnd("Failed", "is available"), ExpectOldVolumeInUse],
        ),
        ("force wipes a healthy instance", vec![FORCED, SUCCESS, RESTORED, ExpectOldVolumeGone]),
        (
            "a failed restore leaves the old volume",
            vec![DeleteNode, FailRestore, UNFORCED, ExpectEnd("Failed", "due to the Restore"), ExpectOldVolumeInUse],
        ),
        (
            "a timeout leaves the old volume and the temporary claim",
            vec![
                DeleteNode,
                HoldRestore,
                UNFORCED,
                ExpectTemporaryClaim,
                ExpireRequest,
                ExpectEnd("Aborted", ""),
                ExpectOldVolumeInUse,
                ExpectTemporaryClaim,
            ],
        ),
        (
            "the new volume inherits the reclaim policy of the old one",
            vec![
                DeleteNode,
                RetainVolume,
                UNFORCED,
                SUCCESS,
                ExpectNewVolume { marked: true, reclaim_policy: "Retain" },
                ExpectOldVolumeReleased,
            ],
        ),
        (
            "neither a recovery nor the deletion of the request stops a rebuild",
            vec![
                Corrupt,
                HoldRestore,
                UNFORCED,
                ExpectTemporaryClaim,
                Repair,
                DeleteRequest,
                ResumeRestore,
                ExpectOldVolumeGone,
                RESTORED,
            ],
        ),
        (
            "an unreachable node hangs an unforced rebuild after the old volume has gone",
            vec![PowerOffNode, UNFORCED, ExpectOldVolumeGone, ExpectHang, PurgePod, SUCCESS, RESTORED],
        ),
        ("force gets past an unreachable node", vec![PowerOffNode, FORCED, SUCCESS, RESTORED]),
        (
            "a missing volume hangs a restore, and no timeout ends that",
            vec![DeleteNode, DeleteVolume, UNFORCED, ExpectTemporaryClaim, ExpectHang, ExpireRequest, ExpectHang],
        ),
    ];
    cases.push(match is_before_1_1 {
        true => ("an empty volume is swapped in like a restored one", vec![DeleteNode, EMPTY, SUCCESS, RESTORED]),
        false => (
            "an empty volume needs no old one, and gets no mark",
            vec![DeleteNode, DeleteVolume, EMPTY, SUCCESS, ExpectNewVolume { marked: false, reclaim_policy: "Delete" }],
        ),
    });
    cases
}
