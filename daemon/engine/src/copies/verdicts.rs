//! What proofs, and the passing of time, say of the copies that follow the leader.

use kbheal_model::{
    Backup, Key,
    account::{Account, Copy, Doubt, Place, Verdict},
    snapshot::Link,
    time::{Duration, Time},
};

use kbheal_policy::recipe::Proof;

use super::{Bookkeeper, NORMAL_LAG};
use crate::proofs::ProofProgress;

/// Every replica fails its proof between the death of its primary and the moment at which that shows.
const NO_COUNTS_AFTER: Duration = Duration::seconds(90);
/// A replica that catches up within this long was only behind, as under the load of its own backup.
const BRIEF_LAG: Duration = Duration::minutes(30);
/// A backup that was running when a doubt ended shows within this long.
const DOUBT_LASTS: Duration = Duration::days(1);

/// The time of a copy that leads or passes moves on all the while, which is no reason to store the account.
pub(super) fn is_news(before: &Account, after: &Account) -> bool {
    let without_running_times = |account: &Account| {
        let mut account = account.clone();
        let is_running =
            |it: &&mut Copy| it.place == Place::Up && (it.leads_since.is_some() || it.verdict == Verdict::Passes);
        account.copies.iter_mut().filter(is_running).for_each(|copy| copy.whole_until = None);
        account
    };
    before != after && without_running_times(before) != without_running_times(after)
}

impl Bookkeeper<'_> {
    pub(super) fn take_in_proofs(&mut self) {
        let leader = self.account.leader().filter(|leader| leader.place == Place::Up);
        let Some((group, leads_since)) = self.group.zip(leader.and_then(|leader| leader.leads_since)) else { return };
        let (proof, has_one_leader) = (self.recipe.and_then(|recipe| recipe.proof.as_ref()), self.has_one_leader());
        let is_judged = |copy: &&mut Copy| copy.place == Place::Up && (copy.leads_since.is_none() || !has_one_leader);
        for copy in self.account.copies.iter_mut().filter(is_judged) {
            match (proof, self.proofs.get(&group.id_named(&copy.instance))) {
                (Some(proof), Some(progress)) => take_in(copy, proof, progress, leads_since, self.now),
                // A daemon that has just started is about to take a cheap proof again.
                (Some(proof), None) if proof.is_cheap() || copy.verdict == Verdict::Fails => {}
                _ => copy.verdict = Verdict::Untaken,
            }
        }
    }

    pub(super) fn take_in_time(&mut self) {
        let leader = self.account.leader().filter(|leader| leader.place == Place::Up);
        let Some(serves_since) = leader.map(Copy::last_change) else {
            return;
        };
        let proof = self.recipe.and_then(|recipe| recipe.proof.as_ref());
        for index in 0..self.account.copies.len() {
            let mut copy = std::mem::take(&mut self.account.copies[index]);
            let beside_leader_since = copy.since.max(serves_since);
            // With no proof, its role is the engine's only word. A former primary gets one whatever rows it has.
            let is_taken_at_its_word = proof.is_none() && (!copy.was_primary || self.votes());
            if copy.leads_since.is_some() {
                copy.whole_until = Some(self.now);
            } else if copy.place != Place::Up {
                copy.has_missed_rows |=
                    copy.place != Place::Left && NORMAL_LAG.has_passed(beside_leader_since, self.now);
            } else if let Some(since) = copy.rivals_since {
                copy.has_missed_rows |= NORMAL_LAG.has_passed(since.max(serves_since), self.now);
            } else if (copy.has_missed_rows || copy.is_ahead && is_taken_at_its_word)
                && copy.verdict != Verdict::Fails
                && self.follows(&copy)
                && self.has_come(proof.map_or(NORMAL_LAG, |proof| proof.within).after(beside_leader_since))
            {
                copy.has_missed_rows = false;
                copy.is_ahead &= !is_taken_at_its_word;
            }
            self.account.copies[index] = copy;
        }
    }

    /// A doubt lasts while its replica fails, and is remembered while a backup from that time is left.
    pub(super) fn tend_doubts(&mut self) {
        let (Account { copies, doubts, .. }, now) = (&mut self.account, self.now);
        let present = || copies.iter().filter(|copy| copy.place != Place::Left);
        doubts.retain_mut(|doubt| {
            let verdict = present().find(|copy| copy.instance == doubt.instance).map(|copy| copy.verdict);
            if doubt.until.is_none() && verdict != Some(Verdict::Fails) {
                doubt.until = Some(now);
                return verdict != Some(Verdict::Passes) || BRIEF_LAG.has_passed(doubt.from, now);
            }
            let cluster = Key::new(&self.spec.namespace, &self.spec.cluster);
            let mut backups = self.inputs.snapshot.linked::<Backup>(Link::BackupsOf(cluster));
            doubt.until.is_none_or(|until| !DOUBT_LASTS.has_passed(until, now)) || backups.any(|it| doubt.covers(it))
        });
        for copy in present().filter(|copy| copy.verdict == Verdict::Fails) {
            if !doubts.iter().any(|doubt| doubt.instance == copy.instance && doubt.until.is_none()) {
                let from = copy.whole_until.unwrap_or(copy.since);
                doubts.push(Doubt { instance: copy.instance.clone(), from, until: None });
            }
        }
    }

    fn follows(&self, copy: &Copy) -> bool {
        let instance = self.group.and_then(|group| Some((group, group.instance(&copy.instance)?)));
        instance.is_some_and(|(group, it)| !(group.lacks_role(it) || group.is_primary(it) && self.has_one_leader()))
    }

    fn votes(&self) -> bool {
        self.recipe.is_some_and(|recipe| recipe.quorum) || self.group.is_some_and(|group| group.has_voters())
    }
}

fn take_in(copy: &mut Copy, proof: &Proof, progress: &ProofProgress, leads_since: Time, now: Time) {
    // A yes from before the leader took over speaks of the leader before it.
    let passed_at = progress.passed_at().filter(|at| *at > leads_since);
    if passed_at.is_some() && passed_at > copy.whole_until {
        (copy.verdict, copy.is_ahead, copy.has_missed_rows) = (Verdict::Passes, false, false);
        copy.whole_until = passed_at.filter(|_| proof.bounds_the_lag());
    }
    let is_silent = progress.answer().is_some_and(|last| last.verdict.passes() != Some(true));
    if progress.has_failed_for(NO_COUNTS_AFTER) {
        copy.verdict = Verdict::Fails;
    } else if copy.verdict == Verdict::Passes && is_silent && passed_at.is_none_or(|at| NORMAL_LAG.has_passed(at, now))
    {
        copy.verdict = Verdict::Untaken;
    }
}
