//! What a person has to know to approve a rebuild: the same in the command, on the page and in a notification.

use kbheal_model::{
    Backup, InstanceId, Text,
    hold::{Hold, Reason},
    incident::Loss,
    text::size,
    time::{Time, timestamp},
};
use serde::{Deserialize, Serialize};

use super::plan::{Supposition, with_case};
use crate::{
    Context,
    decide::{self, Case, Data, FleetState, guards, source, stakes},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    /// Why an approval is asked for, if one is.
    pub why: Option<String>,
    pub destroys: String,
    pub source: String,
    pub loses: String,
    /// Unset if another replica has the data.
    pub loss: Option<Loss>,
    pub target: String,
    pub check: String,
    /// The command that prints the engine's advice.
    pub advice: Option<String>,
}

/// `None` unless something calls for the instance's rebuild.
pub fn card(context: &Context, id: &InstanceId, now: Time) -> Option<Card> {
    with_case(context, id, &Supposition::default(), &FleetState::gather(context, now), now, Card::of)
}

impl Card {
    fn of(case: &Case) -> Self {
        let (assessment, choice) = (decide::assess(case), source::choose(case).ok());
        let instance = case.instance;
        let volumes = Vec::from_iter(instance.disks.iter().filter_map(|disk| Some(disk.volume?.key.name.as_str())));
        let node = instance.location.name().map(|node| format!(" on node {node}")).unwrap_or_default();
        let fate = match (&volumes[..], case.spec.rebuild.keep_old_volume) {
            ([], _) => "Its volume is gone".to_owned(),
            (names, _) if !stakes::has_another_copy(case) => {
                format!("{} is kept until someone releases it", names.join(", "))
            }
            (names, time) => format!("{} is kept for at least {}", names.join(", "), time.in_words()),
        };
        let fence = case.spec.fencing.as_ref().and(instance.node_in_doubt());
        let fence = fence.map(|node| format!(" Node {} is fenced first, which stops all that runs on it.", node.key));
        let holds = assessment.outcome.as_ref().err().map_or(&[][..], Vec::as_slice);
        let recipe = case.recipe.filter(|recipe| recipe.spec.advice.is_some());
        Self {
            why: guards::reasons_to_ask(case, choice.as_ref(), holds),
            destroys: format!("The data of {}{node}. {fate}.{}", instance.name, fence.unwrap_or_default()),
            source: choice.as_ref().map_or("None is available.".to_owned(), |choice| describe(case, &choice.data)),
            loses: format!("It loses {}.", stakes::loses(case, choice.as_ref())),
            loss: choice.and_then(|choice| stakes::loss(case, &choice.data)),
            target: target(assessment.target.as_ref(), holds),
            check: stakes::check(case).to_owned(),
            advice: recipe.map(|_| format!("kbheal explain {}", case.group.id_of(instance))),
        }
    }

    /// For an approval that names its node.
    pub fn place(&mut self, node: Option<&Text>, holds: &[Hold]) {
        self.target = target(node, holds);
    }

    /// Each with its label.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let Self { why, destroys, source, loses, target, check, advice, .. } = self.clone();
        let always =
            [("Destroys", destroys), ("Source", source), ("Writes", loses), ("Target", target), ("Check", check)];
        let advice = advice.map(|command| ("Advice", format!("Run `{command}`.")));
        why.map(|why| ("Why", why)).into_iter().chain(always).chain(advice).collect()
    }

    pub fn lines(&self) -> Vec<String> {
        self.rows().into_iter().map(|(label, text)| format!("  {label:<9}{text}")).collect()
    }
}

fn target(node: Option<&Text>, holds: &[Hold]) -> String {
    match node {
        Some(node) => format!("Node {node}, as things stand."),
        None if holds.iter().any(|hold| hold.reason == Reason::NoTargetNode) => "No node fits at present.".to_owned(),
        // A node is chosen for a pod, and the operator may still have to make one.
        None => "None is chosen yet.".to_owned(),
    }
}

fn describe(case: &Case, data: &Data) -> String {
    match data {
        Data::Backup { name, .. } => {
            let backup = case.snapshot.get::<Backup>(&case.incident.key.namespace, name);
            let taken = backup.and_then(|it| it.taken).map(|time| format!(", taken at {}", timestamp(time)));
            let bytes = backup.and_then(|it| it.bytes).map(|bytes| format!(", with {}", size(bytes)));
            let archive = source::why_not_the_archive(case);
            format!(
                "Backup {name}{}{}.{}",
                taken.unwrap_or_default(),
                bytes.unwrap_or_default(),
                archive.unwrap_or_default()
            )
        }
        Data::New(new) => format!("A new {} backup.", new.method),
        Data::Recovery { of, .. } => format!("A trial cluster that restores {}.", of.describe()),
        Data::Empty => "An empty volume, which gets what its peers have.".to_owned(),
    }
}
