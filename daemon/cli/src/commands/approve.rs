//! `kbheal approve`

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_engine::report::Card;
use kbheal_k8s::{
    Api, crd,
    own::{self, Part},
    rights,
};
use kbheal_model::{
    Text,
    directive::Directive,
    hold::{Hold, Reason},
    incident::Incident,
    time::{Time, timestamp},
};
use serde::Serialize;
use serde_json::json;

use super::{directives, incidents};
use crate::{
    answers::approve::{Approve, Foresight, goes_ahead_unasked},
    args::{ClusterArgs, reason},
    asking::{DaemonsLease, Silence},
    output::Format,
};

const MOST_TRIES: usize = 10;

#[derive(Args)]
pub struct ApproveArgs {
    /// The incident or its instance, as `kbheal status` names them
    #[arg(required_unless_present = "node", conflicts_with = "node")]
    pub incident: Option<String>,
    /// Approve the rebuilds and moves of this node's instances, but none that loses data which has no other copy
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// Lift this hold too; repeat it for several
    #[arg(long = "override", value_name = "REASON", value_delimiter = ',', value_parser = overridable)]
    pub overrides: Vec<Reason>,
    /// With `--override NoTargetNode`, the node for the new volume. It may look full or be cordoned, but the pod's own
    /// rules must allow it
    #[arg(long, value_name = "NODE", conflicts_with = "node")]
    pub target_node: Option<String>,
    /// Why, for the audit log and for whoever looks next
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = reason)]
    reason: String,
    /// Show what is at stake and what would still hold, and approve nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lease: DaemonsLease,
}

fn overridable(text: &str) -> Result<Reason, String> {
    let reason: Reason = text.parse()?;
    reason.can_be_overridden().then_some(reason).ok_or_else(|| format!("{reason} can never be overridden"))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Approved {
    namespace: Text,
    incident: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    card: Option<Card>,
    /// The holds that this approval does not lift.
    remaining_holds: Vec<Hold>,
    /// The end of the policy's `for`.
    #[serde(skip_serializing_if = "Option::is_none")]
    waits_until: Option<Time>,
    vouches_for_data: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_node: Option<Text>,
}

pub async fn approve(args: &ApproveArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    ensure!(
        args.overrides.contains(&Reason::NoTargetNode) == args.target_node.is_some(),
        "`--override NoTargetNode` and `--target-node NODE` go together, because a rebuild needs a node"
    );
    let api = cluster.connect().await?;
    crd::require_up_to_date(&api).await?;
    let (cluster, chosen, only_copies) = choose(&api, args, cluster).await?;
    let (by, is_backed) = (rights::user_name(&api).await?, rights::may_direct(&api).await?);
    let question = Approve {
        incidents: chosen.iter().map(|it| (it.key.namespace.clone(), it.key.name.clone())).collect(),
        overrides: args.overrides.clone(),
        target_node: args.target_node.as_ref().map(Text::from),
        is_backed,
    };
    let foresights = match args.lease.find(api.clone()).await?.ask_the_daemon(&question, &cluster, format).await? {
        Ok(foresights) => foresights,
        Err(silence) => {
            let why =
                if let Silence::Absent(why) = silence { why } else { "the daemon has declined to say".to_owned() };
            ensure!(!args.dry_run, "only the daemon knows what would follow, but {why}");
            tracing::warn!("{why}, so the holds below are those that it last recorded, and more may follow");
            vec![None; chosen.len()]
        }
    };

    let (mut approved, mut failures) = (Vec::new(), Vec::new());
    for (incident, foresight) in chosen.into_iter().zip(foresights) {
        let key = incident.key.clone();
        match sign(&api, incident, foresight, &question, &by, args).await {
            Ok(one) => approved.push(one),
            Err(error) => failures.push(format!("incident {key} was not approved: {error:#}")),
        }
    }
    let left_out =
        Vec::from_iter(only_copies.iter().map(|it| json!({"namespace": it.key.namespace, "incident": it.key.name})));
    format.print(&json!({"approved": approved, "dryRun": args.dry_run, "onlyCopies": left_out}), || {
        let by_name = only_copies.iter().map(|it| {
            format!(
                "{}: NOT approved, since its data has no other copy. See `{} --dry-run`.",
                it.key,
                it.approve_command()
            )
        });
        approved.iter().flat_map(|one| one.lines(args)).chain(by_name).collect()
    })?;
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    ensure!(
        !approved.is_empty(),
        "nothing was approved: the loss of data that has no other copy is approved only by name"
    );
    Ok(())
}

/// Returns the namespaces in question, the incidents to approve, and those that `--node` leaves out for their data's sake.
async fn choose(
    api: &Api,
    args: &ApproveArgs,
    cluster: &ClusterArgs,
) -> anyhow::Result<(ClusterArgs, Vec<Incident>, Vec<Incident>)> {
    let Some(node) = &args.node else {
        let (cluster, incident) = incidents::named(api, cluster, args.incident.as_deref().unwrap_or_default()).await?;
        if let Some(obstacle) = incident.obstacle_to_approval() {
            bail!("incident {} cannot be approved: {obstacle}", incident.key);
        }
        return Ok((cluster, vec![incident], Vec::new()));
    };
    let mut found = own::list::<Incident>(api, cluster.only_namespace()).await?;
    // Data is vouched for, and a refusal overruled, only by name.
    found.retain(|it| it.obstacle_to_approval().is_none() && !it.waits_for_a_check() && it.spec.refusal.is_none());
    if !found.iter().any(|it| it.status.node == *node) {
        let waiting = Vec::from_iter(BTreeSet::from_iter(found.iter().map(|it| it.status.node.as_str())));
        let advice = kbheal_policy::advice(node, "", &waiting);
        bail!("no incident from node {node} is waiting. Of the nodes that have one, {advice}");
    }
    let (chosen, only_copies) =
        found.into_iter().filter(|it| it.status.node == *node).partition(|it| it.status.loss.is_none());
    Ok((cluster.clone(), chosen, only_copies))
}

/// The daemon may write the Incident at the same moment. That is no reason to give up, unless it has changed the question.
async fn sign(
    api: &Api,
    seen: Incident,
    foresight: Option<Foresight>,
    question: &Approve,
    by: &str,
    args: &ApproveArgs,
) -> anyhow::Result<Approved> {
    let needs_backing =
        args.overrides.iter().any(|reason| reason.protects_others()) || seen.is_held_by(Reason::RiskyFence);
    ensure!(
        question.is_backed || !needs_backing,
        "Budget, MassOutage, RiskyFence and NotDelegated protect other namespaces, so to lift them takes the right to write directives.kbheal.io"
    );
    let refusal = foresight.iter().flat_map(|it| &it.holds).find(|hold| hold.reason == Reason::NotDelegated);
    if let Some(hold) = refusal.filter(|_| goes_ahead_unasked(&seen)) {
        bail!("it would only hold up a rebuild that needs no approval. {}", hold.message);
    }
    let asked =
        |it: &Incident| (it.uid.clone(), it.attempt_number(), it.status.policy_hash.clone(), it.waits_for_a_check());
    let shown_loss = foresight
        .as_ref()
        .and_then(|it| it.card.as_ref())
        .filter(|_| args.node.is_none())
        .map_or(seen.status.loss, |card| card.loss);
    let mut incident = seen.clone();
    for _ in 0..MOST_TRIES {
        let has_grown =
            !incident.waits_for_a_check() && incident.status.loss.is_some_and(|loss| loss.exceeds(shown_loss));
        ensure!(asked(&incident) == asked(&seen) && !has_grown, "it changed just now. Look at it and try again");
        let earlier = match Directive::backing(&incident).filter(|_| question.is_backed) {
            Some(backing) => own::get::<Directive>(api, &backing.key).await?,
            None => None,
        };
        question.sign(&mut incident, earlier.is_some(), by, &args.reason, Utc::now());
        let backing = Directive::backing(&incident).filter(|_| question.is_backed && !incident.is_vouched_for());
        if args.dry_run || directives::backed_by(api, backing, own::store(api, &incident, Part::Spec)).await?.is_some()
        {
            return Ok(Approved::of(incident, foresight));
        }
        incident = own::get(api, &seen.key).await?.context("it has been deleted")?;
        if let Some(obstacle) = incident.obstacle_to_approval() {
            bail!(obstacle);
        }
    }
    bail!("it keeps changing. Try again")
}

impl Approved {
    fn of(incident: Incident, foresight: Option<Foresight>) -> Self {
        let vouches_for_data = incident.is_vouched_for();
        let (overrides, target_node) =
            incident.spec.approval.map(|it| (it.overrides, it.target_node)).unwrap_or_default();
        let stays = |hold: &Hold| {
            use Reason::*;
            !vouches_for_data
                && !matches!(hold.reason, AwaitingApproval | ProofFailed | Declined)
                && !overrides.contains(&hold.reason)
        };
        let Foresight { card, holds, waits_until } =
            foresight.filter(|_| !vouches_for_data).unwrap_or_else(|| Foresight {
                card: None,
                holds: incident.status.holds.into_iter().filter(stays).collect(),
                waits_until: None,
            });
        let (namespace, incident) = (incident.key.namespace, incident.key.name);
        Self { namespace, incident, card, remaining_holds: holds, waits_until, vouches_for_data, target_node }
    }

    fn lines(&self, args: &ApproveArgs) -> Vec<String> {
        let verdict = if args.dry_run { "would be approved" } else { "approved" };
        let outlook = match () {
            () if self.vouches_for_data => "; you vouch for its data",
            () if !self.remaining_holds.iter().all(Hold::passes_by_itself) => ", but it stays held",
            () => "",
        };
        let card = self.card.as_ref().filter(|_| args.dry_run || args.node.is_none());
        let holds =
            self.remaining_holds.iter().map(|hold| format!("  still held by {}: {}", hold.reason, hold.message));
        let wait =
            self.waits_until.map(|end| format!("  still waits for its policy's `for`, until {}", timestamp(end)));
        let title = format!("{}/{}: {verdict}{outlook}", self.namespace, self.incident);
        [title].into_iter().chain(card.into_iter().flat_map(Card::lines)).chain(holds).chain(wait).collect()
    }
}
