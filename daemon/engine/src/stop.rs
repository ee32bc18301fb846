//! The ways to end a request. An admission policy may forbid any of them, so there is more than one.

use kbheal_model::{
    Key, OpsRequest, PersistentVolumeClaim,
    effect::Write,
    snapshot::Link,
    time::{Duration, Time},
};

use crate::{Context, Effect};

/// The operator stops a sound request within a second or two. One that outlasts this is hung.
pub(crate) const STOP_WITHIN: Duration = Duration::seconds(30);
/// An operator that is down swaps at its next start, before it looks at the timeout. So an abort waits no longer for it.
const ABORT_WITHIN: Duration = Duration::seconds(3);
/// A stop that takes longer than this to send starts that time afresh.
pub(crate) const TELL_WITHIN: Duration = Duration::seconds(15);

/// The writes that would help to end a request that should have stopped at `since`, the best first.
pub(crate) fn means(context: &Context, owner: &Key, request: &OpsRequest, since: Time, now: Time) -> Vec<Effect> {
    let (key, uid) = (&request.key, &request.uid);
    let delete = |strip_finalizers| {
        Effect::Write(Write::DeleteRequest { request: key.clone(), uid: uid.clone(), strip_finalizers })
    };
    let patience = if context.is_swapping(key) { STOP_WITHIN } else { ABORT_WITHIN };
    let (mut means, is_hung) = (Vec::new(), patience.has_passed(since, now));
    if !request.is_expired() {
        means.push(Effect::Write(Write::ExpireRequest { request: key.clone(), uid: uid.clone() }));
    } else if is_hung || (request.phase != "Running" && !request.deleting) {
        // The operator looks at the timeout only while the request is Running; in other phases deletion works.
        means.push(delete(is_hung));
    }
    #[cfg(test)]
    if crate::tests::Guard::OtherMeans.is_off() {
        return means;
    }
    if means.iter().any(|usual| context.obstacles.last_failure(owner, usual).is_some()) {
        // The operator starts the restore again, but never gets to the swap for as long as it is thrown away.
        let has_staged_volumes = context.snapshot.has_volumes_made_by(key);
        means.extend(discard_restore(context, key, true).filter(|_| !has_staged_volumes));
        means.push(delete(true));
    }
    means
}

/// The one that has not failed, or else the one that failed longest ago.
pub(crate) fn most_promising(
    context: &Context,
    owner: &Key,
    means: impl IntoIterator<Item = Effect>,
) -> Option<Effect> {
    means.into_iter().min_by_key(|effect| context.obstacles.last_failure(owner, effect))
}

pub(crate) fn discard_restore(context: &Context, request: &Key, stop_restores: bool) -> Option<Effect> {
    let claims = context.snapshot.linked::<PersistentVolumeClaim>(Link::TemporaryClaimsOf(request.clone()));
    let claims: Vec<_> =
        claims.filter(|claim| !claim.deleting).map(|claim| (claim.key.name.clone(), claim.uid.clone())).collect();
    (!claims.is_empty())
        .then(|| Effect::Write(Write::DiscardRestore { request: request.clone(), claims, stop_restores }))
}

/// The only way to end a Switchover that hangs. The operator then takes it out of the Cluster's queue.
pub(crate) fn purge(OpsRequest { key, uid, .. }: &OpsRequest) -> Effect {
    Effect::Write(Write::DeleteRequest { request: key.clone(), uid: uid.clone(), strip_finalizers: true })
}
