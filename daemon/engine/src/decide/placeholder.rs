//! The pods by which kbheal asks an autoscaler for a node and keeps one, and what their fate means for a rebuild.

use kbheal_model::{
    HOSTNAME_LABEL, InstanceId, Key, Labels, MANAGED_BY_LABEL, PLACEHOLDER_LABEL, Requirement, Resources, Text,
    Toleration, ZONE_LABEL,
    hold::{Class, Reason},
    incident::{Attempt, Incident},
    text::shortened,
    time::{Duration, Time},
};
use kbheal_policy::SpareNodes;
use serde_json::{Map, Value, json};

use super::Case;
use crate::{Context, context::Purpose};

/// After this long without a node that can take the instance, a person is told.
const NODE_COMES_WITHIN: Duration = Duration::minutes(15);
/// Other placeholders may take a moment to make way.
const ROOM_COMES_WITHIN: Duration = Duration::minutes(2);
/// So that one ends even if kbheal never comes back. One that is still needed is made again.
const LIFETIME: Duration = Duration::days(1);
/// A node takes one placeholder of each lane. There are `autoPerNode` lanes, or the rebuilds would queue for one large node.
const LANE_LABEL: &str = "kbheal.io/lane";

/// What a new node has to be like. The rules about other pods are put as rules about nodes, since on a
/// placeholder they would also repel the instance from its zone.
#[derive(Default)]
pub(crate) struct Wish {
    pub requests: Resources,
    pub selector: Labels,
    /// Alternatives.
    pub terms: Vec<Vec<Requirement>>,
    pub tolerations: Vec<Toleration>,
    pub preferred_zone: Text,
}

/// `None` if the instance has one, or has to wait for its turn to ask.
pub(super) fn to_ask(case: &Case, wish: &Wish) -> Option<Value> {
    let (id, spare) = (case.group.id_of(case.instance), case.policies.limits.spare_nodes.as_ref()?);
    let is_new = case.context.placeholders.get(Purpose::Ask, &id, "").is_none();
    let (left, (_, per_node)) = (case.fleet.placeholders_left, case.policies.limits.at_a_time(case.fleet.swaps_race));
    (is_new && left > 0 && !case.fleet.has_outage()).then(|| asking(spare, &id, wish, left % per_node))
}

/// For `doctor` to see whether the API server would admit one.
pub fn sample(spare: &SpareNodes) -> Value {
    asking(spare, &InstanceId::default(), &Wish::default(), 0)
}

fn asking(spare: &SpareNodes, instance: &InstanceId, wish: &Wish, lane: usize) -> Value {
    let mut nodes = json!({});
    if !wish.terms.is_empty() && wish.terms.iter().all(|term| !term.is_empty()) {
        let terms = Vec::from_iter(wish.terms.iter().map(|term| json!({"matchExpressions": term})));
        nodes["requiredDuringSchedulingIgnoredDuringExecution"] = json!({"nodeSelectorTerms": terms});
    }
    if !wish.preferred_zone.is_empty() {
        let zone = json!({"matchExpressions": [Requirement::is(ZONE_LABEL, &wish.preferred_zone)]});
        nodes["preferredDuringSchedulingIgnoredDuringExecution"] = json!([{"weight": 1, "preference": zone}]);
    }
    // The scheduler cannot see a full disk. Karpenter refuses a pod that rules out nodes by name, so this one keeps away
    // from the databases that are on such nodes.
    let apart = away_from(&[(MANAGED_BY_LABEL, "kubeblocks"), (LANE_LABEL, &lane.to_string())]);
    let mut pod = manifest(spare, Purpose::Ask, instance, "", &wish.requests);
    pod["metadata"]["labels"][LANE_LABEL] = json!(lane.to_string());
    let spec = &mut pod["spec"];
    (spec["nodeSelector"], spec["tolerations"]) = (json!(wish.selector), json!(wish.tolerations));
    spec["affinity"] = json!({"nodeAffinity": nodes, "podAntiAffinity": apart});
    pod
}

/// It goes through the scheduler, which then says whether the room is there.
pub(crate) fn on_node(
    spare: &SpareNodes,
    purpose: Purpose,
    instance: &InstanceId,
    node: &str,
    requests: &Resources,
) -> Value {
    let mut pod = manifest(spare, purpose, instance, node, requests);
    let terms = json!({"nodeSelectorTerms": [{"matchFields": [Requirement::is("metadata.name", node)]}]});
    pod["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    // The rule is on this side, because only a pod's own rule has the scheduler try again as soon as the other is gone.
    pod["spec"]["affinity"]["podAntiAffinity"] = away_from(&[(PLACEHOLDER_LABEL, &Purpose::Ask.to_string())]);
    pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    pod
}

fn away_from(labels: &[(&str, &str)]) -> Value {
    let term = |(key, value): &(&str, &str)| json!({"topologyKey": HOSTNAME_LABEL, "namespaceSelector": {}, "labelSelector": {"matchLabels": {*key: value}}});
    json!({"requiredDuringSchedulingIgnoredDuringExecution": Vec::from_iter(labels.iter().map(term))})
}

fn manifest(spare: &SpareNodes, purpose: Purpose, instance: &InstanceId, node: &str, needs: &Resources) -> Value {
    // Huge pages and extended resources need a limit that equals the request.
    let limits =
        Map::from_iter(needs.others.iter().map(|(name, amount)| (name.to_string(), json!(amount.to_string()))));
    let mut requests = limits.clone();
    requests.insert("cpu".into(), json!(format!("{}m", needs.millicores)));
    requests.insert("memory".into(), json!(needs.memory.to_string()));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": spare.namespace(),
            "name": purpose.name_for(instance, node),
            "labels": {MANAGED_BY_LABEL: "kbheal", PLACEHOLDER_LABEL: purpose.to_string()},
            "annotations": {
                "kbheal.io/instance": instance.to_string(),
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                "karpenter.sh/do-not-disrupt": "true",
            },
        },
        "spec": {
            "priorityClassName": format!("kbheal-placeholder.{}", spare.namespace()),
            "activeDeadlineSeconds": LIFETIME.as_seconds(),
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "pause",
                "image": spare.image,
                "resources": {"requests": requests, "limits": limits},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// How the asking stands, for the hold. `flaw_of` says why a node cannot take the instance.
pub(super) fn progress(case: &Case, spare: &SpareNodes, flaw_of: impl Fn(&str) -> Option<String>) -> (Class, String) {
    let id = case.group.id_of(case.instance);
    let key = Key::new(spare.namespace(), Purpose::Ask.name_for(&id, ""));
    if let Some(refusal) = case.context.obstacles.of(&key).next() {
        return (Class::Remedy, format!("{} Mend that, or add a node.", refusal.message));
    }
    let Some(pod) = case
        .context
        .placeholders
        .pods
        .get(&key.name)
        .filter(|pod| pod.created.is_some_and(|created| NODE_COMES_WITHIN.has_passed(created, case.now)))
    else {
        return (Class::Wait, "kbheal asks an autoscaler for a node, once nothing else holds the rebuild.".to_owned());
    };
    let outcome = match pod.node.as_deref().and_then(flaw_of) {
        Some(flaw) => format!("It is on {flaw}. Mend or cordon that node, or narrow the pod's node selector."),
        None => {
            format!("The scheduler says: \"{}\". Look at the autoscaler, or add a node.", shortened(&pod.message, 400))
        }
    };
    (Class::Remedy, format!("Placeholder {key} has brought no node in {NODE_COMES_WITHIN}. {outcome}"))
}

/// After the swap the instance would stay Pending, on a volume that cannot move.
pub(crate) fn lost_room(context: &Context, incident: &Incident, attempt: &Attempt, now: Time) -> Option<String> {
    let node = attempt.target_node.as_ref().filter(|_| !attempt.overrides.contains(&Reason::NoTargetNode))?;
    let pod = context.placeholders.get(Purpose::Reserve, &incident.instance(), node)?;
    let is_crowded_out = pod.unschedulable && pod.node.is_none() && ROOM_COMES_WITHIN.has_passed(pod.created?, now);
    is_crowded_out.then(|| format!("Other pods have taken the instance's room on its target, node {node}."))
}
