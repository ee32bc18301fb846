//! `kbheal approve`

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, bail, ensure};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{
    Api, crd,
    own::{self, Part},
    rights,
};
use kbheal_model::{
    Key, Text,
    directive::Directive,
    hold::{Hold, Reason},
    incident::Incident,
};
use serde::Serialize;
use serde_json::json;

use crate::{args::ClusterArgs, output::Format};

const MOST_TRIES: usize = 10;

#[derive(Args)]
pub struct ApproveArgs {
    /// The incident's name, from `kubectl get incidents`
    #[arg(required_unless_present = "node", conflicts_with = "node")]
    pub incident: Option<String>,
    /// Approve every waiting incident that began on this node
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// Lift this hold too; repeat it for several
    #[arg(long = "override", value_name = "REASON", value_delimiter = ',', value_parser = overridable)]
    pub overrides: Vec<Reason>,
    /// With `--override NoTargetNode`, the node for the new volume. It may look full or be cordoned, but the pod's own
    /// rules must allow it
    #[arg(long, value_name = "NODE", conflicts_with = "node")]
    pub target_node: Option<String>,
}

fn overridable(text: &str) -> Result<Reason, String> {
    let reason: Reason = text.parse()?;
    reason.can_be_overridden().then_some(reason).ok_or_else(|| format!("{reason} can never be overridden"))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Approved {
    namespace: String,
    incident: String,
    /// The holds that this approval does not lift.
    remaining_holds: Vec<Hold>,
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
    let chosen = choose(&api, args, cluster).await?;
    let by = rights::user_name(&api).await?;

    let mut approved = Vec::new();
    let mut failures = Vec::new();
    for incident in chosen {
        let key = incident.key.clone();
        match sign(&api, incident, &by, args).await {
            Ok(one) => approved.push(one),
            Err(error) => failures.push(format!("incident {key} was not approved: {error:#}")),
        }
    }
    format.print(&json!({"approved": approved}), || {
        let describe = |one: &Approved| {
            let what = if one.vouches_for_data { "approved; you vouch for its data" } else { "approved" };
            let holds =
                one.remaining_holds.iter().map(|hold| format!("  still held by {}: {}", hold.reason, hold.message));
            let node = one.target_node.iter().map(|node| {
                format!("  the daemon takes node {node} only if the pod may run there; see `kbheal status`")
            });
            [format!("{}/{}: {what}", one.namespace, one.incident)]
                .into_iter()
                .chain(node)
                .chain(holds)
                .collect::<Vec<_>>()
        };
        approved.iter().flat_map(describe).collect()
    })?;
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

async fn choose(api: &Api, args: &ApproveArgs, cluster: &ClusterArgs) -> anyhow::Result<Vec<Incident>> {
    if let Some(node) = &args.node {
        let mut found = own::list::<Incident>(api, cluster.only_namespace()).await?;
        let waiting = BTreeSet::from_iter(
            found
                .iter()
                .filter(|it| it.obstacle_to_approval().is_none() && it.status.node != *node)
                .map(|it| it.status.node.clone()),
        );
        // Data is vouched for, and a refusal overruled, only by name.
        found.retain(|one| {
            one.status.node == *node
                && !one.waits_for_a_check()
                && one.spec.refusal.is_none()
                && one.obstacle_to_approval().is_none()
        });
        if found.is_empty() {
            let advice = kbheal_policy::advice(node, "", &Vec::from_iter(waiting.iter().map(|name| name.as_str())));
            bail!("no incident from node {node} is waiting. Of the nodes that have one, {advice}");
        }
        return Ok(found);
    }
    let incident = incident_named(api, cluster, args.incident.as_deref().unwrap_or_default()).await?;
    match incident.obstacle_to_approval() {
        Some(obstacle) => bail!("incident {} cannot be approved: {obstacle}", incident.key),
        None => Ok(vec![incident]),
    }
}

pub(super) async fn incident_named(api: &Api, cluster: &ClusterArgs, name: &str) -> anyhow::Result<Incident> {
    let key = Key::new(cluster.namespace_or_default(api), name);
    if let Some(incident) = own::get::<Incident>(api, &key).await? {
        return Ok(incident);
    }
    let mut open = match own::list::<Incident>(api, None).await {
        Ok(all) => all,
        Err(_) => own::list(api, Some(&key.namespace)).await?,
    };
    open.retain(Incident::is_unsettled);
    match open.iter().find(|it| it.key.name == name || it.spec.instance == name) {
        Some(meant) => {
            bail!("there is no incident {key}: did you mean `-n {} {}`?", meant.key.namespace, meant.key.name)
        }
        None => bail!(
            "there is no incident {key}. Of the open ones, {}",
            kbheal_policy::advice(
                name,
                "",
                &Vec::from_iter(
                    open.iter().filter(|it| it.key.namespace == key.namespace).map(|it| it.key.name.as_str())
                )
            )
        ),
    }
}

/// The daemon may write the Incident at the same moment. That is no reason to give up, unless it has changed the question.
async fn sign(api: &Api, seen: Incident, by: &str, args: &ApproveArgs) -> anyhow::Result<Approved> {
    let question =
        |it: &Incident| (it.uid.clone(), it.attempt_number(), it.status.policy_hash.clone(), it.waits_for_a_check());
    let mut incident = seen.clone();
    // A Delegation binds the team, and not the platform's own people.
    let outranks = seen.status.delegated && rights::may_direct(api).await?;
    let overrides = &Vec::from_iter(args.overrides.iter().copied().chain(outranks.then_some(Reason::NotDelegated)));
    for _ in 0..MOST_TRIES {
        let approval = incident.approve(by, Utc::now(), overrides);
        if let Some(node) = &args.target_node {
            approval.target_node = Some(node.into());
        }
        if overrides.iter().any(|reason| reason.protects_others()) || incident.is_held_by(Reason::RiskyFence) {
            back(api, &incident).await?;
        }
        if own::store(api, &incident, Part::Spec).await?.is_some() {
            return Ok(Approved::of(incident));
        }
        incident = own::get(api, &seen.key).await?.context("it has been deleted")?;
        ensure!(question(&incident) == question(&seen), "it changed just now. Look at it and try again");
        incident.obstacle_to_approval().map_or(Ok(()), |obstacle| Err(anyhow!(obstacle)))?;
    }
    bail!("it keeps changing. Try again")
}

async fn back(api: &Api, incident: &Incident) -> anyhow::Result<()> {
    let Some(backing) = Directive::backing(incident) else { return Ok(()) };
    let write = async {
        let earlier = own::get::<Directive>(api, &backing.key).await?.and_then(|earlier| earlier.resource_version);
        own::store(api, &Directive { resource_version: earlier, ..backing }, Part::Spec).await
    };
    let needs = "Budget, MassOutage, RiskyFence and NotDelegated protect other namespaces, so to lift them takes the right to write directives.kbheal.io";
    write.await.context(needs)?.map(drop).context("someone else is overriding the same hold. Try again")
}

impl Approved {
    fn of(incident: Incident) -> Self {
        let vouches_for_data = incident.is_vouched_for();
        let (overrides, target_node) =
            incident.spec.approval.map(|it| (it.overrides, it.target_node)).unwrap_or_default();
        let mut remaining_holds = incident.status.holds;
        remaining_holds.retain(|hold| {
            !vouches_for_data
                && !matches!(hold.reason, Reason::AwaitingApproval | Reason::ProofFailed | Reason::Declined)
                && !overrides.contains(&hold.reason)
        });
        Self {
            namespace: incident.key.namespace.into(),
            incident: incident.key.name.into(),
            remaining_holds,
            vouches_for_data,
            target_node,
        }
    }
}
