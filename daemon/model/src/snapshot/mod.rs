//! What kbheal knows of the cluster, indexed so that a change names the components it concerns.

mod accounts;
mod directives;
mod links;
mod listing;
mod machine_labels;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use foldhash::fast::FixedState;
pub use links::Link;
pub use listing::Listing;
use machine_labels::MachineLabels;
use table::Table;

use crate::{
    InstanceId, Key, Kind, KubeBlocks, Node, Object, PersistentVolume, Pod, Release, Stored, Text, Unreadable,
    account::Account,
    directive::{Action, Directive, NodeRef},
    incident::Incident,
    time::Time,
};

type Rank = (Text, usize, Text);

#[derive(Debug, Default)]
pub struct Snapshot {
    /// As far as the CRDs tell. [`Self::release`] may know more.
    pub version: KubeBlocks,
    objects: [Table; Kind::ALL.len()],
    /// Each list is sorted. Most have one key, or three.
    links: HashMap<Link, Vec<Key>, FixedState>,
    /// Deleted nodes that still hold volumes, by alias. Nothing else remembers their name and zone.
    departed: BTreeMap<Text, Departed>,
    /// Every node by zone, number of instances and name: the order in which nodes are offered to a rebuild.
    ranking: BTreeSet<Rank>,
    machine_labels: MachineLabels,
    /// Nodes that were deleted while paused, before a Directive said so.
    lost_pauses: Vec<NodeRef>,
    /// By set, the accounts of copies that are ahead of what is stored.
    drafts: HashMap<Key, Account, FixedState>,
    stale: BTreeMap<Kind, String>,
    /// They have been listed from a live cluster.
    has_every_class: bool,
    touched_sets: BTreeSet<Key>,
    /// A TeamPolicy or a Namespace has changed since its reader last cleared this.
    pub teams_have_changed: bool,
    /// Since when an admission policy has let nobody sign with another's name.
    pub names_vouched_since: Option<Time>,
}

#[derive(Clone, Debug)]
pub(crate) struct Departed {
    pub name: Text,
    pub zone: Option<Text>,
}

impl Snapshot {
    pub fn new(version: KubeBlocks) -> Self {
        Self { version, ..Self::default() }
    }

    pub fn release(&self) -> Release {
        Release::of(self.version, self.unordered())
    }

    /// Takes in an object from a watch. Returns whether anything that decisions read has changed.
    pub fn apply(&mut self, object: impl Into<Object>) -> bool {
        let object = object.into();
        !self.object(object.kind(), object.key()).is_some_and(|known| is_older_record(&object, known))
            && self.put(object)
    }

    /// The same for an object that has just been read. It may well be older, as after etcd has been restored.
    pub fn put(&mut self, mut object: Object) -> bool {
        if let Object::Pod(pod) = &mut object
            && let Some(earlier) = self.find(&pod.key)
        {
            pod.carry_crashes_over(earlier);
        }
        self.store(object)
    }

    /// The pod's latest start has lasted, so its crash loop is over.
    pub fn end_probation(&mut self, key: &Key) {
        if let Some(pod) = self.find::<Pod>(key) {
            self.store(Pod { crashes: Vec::new(), is_on_probation: false, ..pod.clone() }.into());
        }
    }

    fn store(&mut self, mut object: Object) -> bool {
        self.machine_labels.stamp(&mut object);
        self.lost_pauses.retain(|node| {
            object.kind() != Kind::Directive || *object.key() != Directive::key_for(Action::KeepPause, &node.name)
        });
        if let Some(known) = self.objects[object.kind() as usize].get(&object.key().namespace, &object.key().name) {
            if *known == object {
                return false;
            }
            self.machine_labels.notice(known, Some(&object));
            // Most updates leave an object where it is in every index.
            if links::of(known) == links::of(&object) && zone_of(known) == zone_of(&object) {
                self.touch(&object);
                let old = self.objects[object.kind() as usize].put(object);
                old.inspect(|old| self.touch(old));
                return true;
            }
            self.take(object.kind(), object.key());
        }
        self.machine_labels.notice(&object, None);
        let key = object.key().clone();
        let node = ranked_node(&object).cloned();
        self.unrank(node.as_ref());
        for link in links::of(&object) {
            let keys = self.links.entry(link).or_insert_with(|| Vec::with_capacity(1));
            if let Err(at) = keys.binary_search(&key) {
                keys.insert(at, key.clone());
            }
        }
        self.touch(&object);
        self.objects[object.kind() as usize].put(object);
        self.rank(node.as_ref());
        true
    }

    /// Returns whether the object was known.
    pub fn remove(&mut self, kind: Kind, key: &Key) -> bool {
        let Some(object) = self.take(kind, key) else { return false };
        self.machine_labels.notice(&object, None);
        if let Object::Node(node) = &object {
            self.remember(node);
        }
        if matches!(kind, Kind::Node | Kind::PersistentVolume) {
            self.departed.retain(|alias, _| self.links.contains_key(&Link::VolumesPinnedTo(alias.clone())));
        }
        true
    }

    /// Takes in the whole answer to a list call: a known object that is `in_scope` but not listed is gone.
    /// Returns whether anything has changed.
    pub fn replace(&mut self, kind: Kind, listed: Vec<Object>, in_scope: impl Fn(&Object) -> bool) -> bool {
        let present: BTreeSet<&Key> = listed.iter().map(Object::key).collect();
        let gone: Vec<Key> = self
            .objects_of(kind)
            .filter(|known| in_scope(known) && !present.contains(known.key()))
            .map(|known| known.key().clone())
            .collect();
        let mut has_changed = false;
        for key in gone {
            has_changed |= self.remove(kind, &key);
        }
        for object in listed {
            has_changed |= self.put(object);
        }
        has_changed
    }

    /// For the end of a record that names a person. An object from before the admission policy may have any name in it.
    pub fn doubt_about_names(&self, created: Option<Time>) -> Option<&'static str> {
        let is_vouched = self.names_vouched_since.is_some_and(|since| created.is_none_or(|created| created > since));
        (!is_vouched).then_some(" The name is unverified.")
    }

    /// A file with no storage class at all was made without them.
    pub fn knows_storage_classes(&self) -> bool {
        self.has_every_class || self.objects_of(Kind::StorageClass).next().is_some()
    }

    pub fn mark_stale(&mut self, kind: Kind, cause: String) {
        self.stale.insert(kind, cause);
    }

    pub fn mark_fresh(&mut self, kind: Kind) {
        self.stale.remove(&kind);
    }

    /// The kinds whose watch is out of contact, each with the cause.
    pub fn stale(&self) -> &BTreeMap<Kind, String> {
        &self.stale
    }

    pub fn get<T: Stored>(&self, namespace: &str, name: &str) -> Option<&T> {
        T::from_object(self.objects[T::KIND as usize].get(namespace, name)?)
    }

    pub fn find<T: Stored>(&self, key: &Key) -> Option<&T> {
        self.get(&key.namespace, &key.name)
    }

    /// In the order of their keys.
    pub fn all<'a, T: Stored + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        let mut objects: Vec<&Object> = self.objects_of(T::KIND).collect();
        objects.sort_unstable_by_key(|object| object.key());
        objects.into_iter().filter_map(T::from_object)
    }

    pub fn unordered<'a, T: Stored + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        self.objects_of(T::KIND).filter_map(T::from_object)
    }

    pub fn object(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.objects[kind as usize].get(&key.namespace, &key.name)
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &Unreadable> {
        let of_kind = |kind: &Kind| {
            self.linked_keys(&Link::Unreadable(*kind)).filter_map(|key| self.object(*kind, key)).collect::<Vec<_>>()
        };
        Kind::ALL.iter().flat_map(of_kind).filter_map(|object| match object {
            Object::Unreadable(unreadable) => Some(&**unreadable),
            _ => None,
        })
    }

    pub fn linked<'a, T: Stored + 'a>(&'a self, link: Link) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.linked_keys(&link).filter_map(|key| self.find(key))
    }

    pub fn linked_keys<'a>(&'a self, link: &Link) -> impl ExactSizeIterator<Item = &'a Key> + use<'a> {
        self.links.get(link).map(|keys| keys.iter()).unwrap_or_default()
    }

    pub(crate) fn departed(&self, alias: &str) -> Option<&Departed> {
        self.departed.get(alias)
    }

    /// A node with every name that it is known by, whether or not it still exists.
    pub fn node_ref(&self, name: &str) -> NodeRef {
        let aliases = self.departed.iter().filter(|(alias, departed)| departed.name == name && *alias != name);
        let departed = || NodeRef {
            name: name.into(),
            aliases: aliases.map(|(alias, _)| alias.clone()).collect(),
            ..NodeRef::default()
        };
        self.get("", name).map_or_else(departed, NodeRef::of)
    }

    pub fn nodes_named<'a>(&'a self, node: &'a NodeRef) -> impl Iterator<Item = &'a Node> {
        node.names().flat_map(|name| self.linked(Link::NodesCalled(name.clone())))
    }

    /// Whether a node that is Ready could mount it.
    pub fn is_in_reach(&self, volume: &PersistentVolume) -> bool {
        volume.pin().is_none_or(|pin| self.linked(Link::NodesCalled(pin.machine.clone())).any(Node::is_ready))
    }

    /// Neither the Node is left, nor any volume on it.
    pub fn has_no_trace_of(&self, node: &NodeRef) -> bool {
        node.names().all(|name| self.linked_keys(&Link::VolumesPinnedTo(name.clone())).len() == 0)
            && self.object(Kind::Node, &Key::global(&node.name)).is_none()
    }

    /// Whether the request has marked a volume as its own. Half-way through the swap, the operator unbinds that volume.
    pub fn has_volumes_made_by(&self, request: &Key) -> bool {
        [request.clone(), Key::global(&request.name)]
            .into_iter()
            .any(|by| self.links.contains_key(&Link::VolumesMadeBy(by)))
    }

    pub fn has_temporary_claims(&self, request: &Key) -> bool {
        self.links.contains_key(&Link::TemporaryClaimsOf(request.clone()))
    }

    pub fn incidents_of(&self, instance: &InstanceId) -> impl Iterator<Item = &Incident> + use<'_> {
        let name = instance.name.clone();
        let of_set = self.linked::<Incident>(Link::IncidentsOf(instance.set()));
        of_set.filter(move |incident| incident.spec.instance == name)
    }

    pub fn open_incident(&self, instance: &InstanceId) -> Option<&Incident> {
        self.incidents_of(instance).find(|incident| incident.is_open())
    }

    pub fn sets_on(&self, node: &Node) -> Vec<Key> {
        links::sets_on_node(self, &node.key, node.aliases())
    }

    pub fn instances_on(&self, node: &Text) -> usize {
        self.linked_keys(&Link::PodsOn(node.into())).len()
    }

    /// Those that have nodes. An empty name stands for no zone.
    pub fn zones(&self) -> impl Iterator<Item = &str> {
        let next = |(zone, ..): &&Rank| self.ranking.range((zone.clone(), usize::MAX, Text::default())..).next();
        std::iter::successors(self.ranking.first(), next).map(|(zone, ..)| zone.as_str())
    }

    /// The nodes of a zone, those with the fewest instances first.
    pub fn emptiest_in<'a>(&'a self, zone: &'a str) -> impl Iterator<Item = &'a Node> {
        let from_zone = self.ranking.range((zone.into(), 0, Default::default())..);
        from_zone.take_while(move |(of, ..)| of == zone).filter_map(|(.., name)| self.get("", name))
    }

    /// The InstanceSets that changes have concerned since the last call.
    pub fn take_touched_sets(&mut self) -> BTreeSet<Key> {
        if self.machine_labels.reconsider(self.objects[Kind::Node as usize].iter().filter_map(Node::from_object)) {
            let stamped = [Kind::Node, Kind::PersistentVolume].into_iter().flat_map(|kind| self.objects_of(kind));
            stamped.cloned().collect::<Vec<_>>().into_iter().for_each(|object| _ = self.put(object));
        }
        std::mem::take(&mut self.touched_sets)
    }

    /// The labels that a user says name a machine.
    pub fn declare_machine_labels(&mut self, labels: &[Text]) {
        self.machine_labels.declare(labels);
    }

    /// Something that the snapshot does not hold has changed for this object.
    pub fn touch_sets_of(&mut self, kind: Kind, key: &Key) {
        let sets = self.object(kind, key).map(|object| links::concerned_sets(self, object));
        self.touched_sets.extend(sets.into_iter().flatten());
    }

    pub fn touch_set(&mut self, set: Key) {
        self.touched_sets.insert(set);
    }

    pub fn touch_every_set(&mut self) {
        let sets: Vec<Key> = self.objects_of(Kind::InstanceSet).map(|set| set.key().clone()).collect();
        self.touched_sets.extend(sets);
    }

    fn objects_of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects[kind as usize].iter()
    }

    fn touch(&mut self, object: &Object) {
        self.teams_have_changed |= matches!(object.kind(), Kind::TeamPolicy | Kind::Namespace);
        let is_pause = Directive::from_object(object).is_some_and(|it| it.action() == Action::Pause);
        if object.kind() == Kind::ComponentDefinition || is_pause {
            return self.touch_every_set();
        }
        let sets = links::concerned_sets(self, object);
        self.touched_sets.extend(sets);
    }

    fn take(&mut self, kind: Kind, key: &Key) -> Option<Object> {
        let node = self.object(kind, key).and_then(ranked_node).cloned();
        self.unrank(node.as_ref());
        let object = self.objects[kind as usize].remove(&key.namespace, &key.name)?;
        self.touch(&object);
        for link in links::of(&object) {
            let Some(keys) = self.links.get_mut(&link) else { continue };
            if let Ok(at) = keys.binary_search(key) {
                keys.remove(at);
            }
            if keys.is_empty() {
                self.links.remove(&link);
            }
        }
        self.rank(node.as_ref());
        Some(object)
    }

    fn rank_of(&self, node: Option<&Text>) -> Option<Rank> {
        let node: &Node = self.get("", node?)?;
        Some((node.zone().unwrap_or_default().into(), self.instances_on(&node.key.name), node.key.name.clone()))
    }

    fn unrank(&mut self, node: Option<&Text>) {
        self.rank_of(node).map(|rank| self.ranking.remove(&rank));
    }

    fn rank(&mut self, node: Option<&Text>) {
        self.ranking.extend(self.rank_of(node));
    }

    fn remember(&mut self, node: &Node) {
        if node.paused && self.kept_pause(&node.key.name).is_none() {
            self.lost_pauses.push(NodeRef::of(node));
        }
        let departed = Departed { name: node.key.name.clone(), zone: node.zone().map(Text::from) };
        self.departed.extend(node.aliases().map(|alias| (alias.to_owned(), departed.clone())));
    }
}

/// The node whose rank this object bears on.
fn ranked_node(object: &Object) -> Option<&Text> {
    match object {
        Object::Node(node) => Some(&node.key.name),
        Object::Pod(pod) => pod.instance_on(),
        _ => None,
    }
}

fn zone_of(object: &Object) -> Option<&str> {
    Node::from_object(object)?.zone()
}

/// A watch can deliver one of kbheal's own objects as it was before the daemon's last write to it.
fn is_older_record(new: &Object, known: &Object) -> bool {
    match (new, known) {
        (Object::Incident(new), Object::Incident(known)) => new.predates(known),
        (Object::PostProvisionRun(new), Object::PostProvisionRun(known)) => new.predates(known),
        (Object::RebuildRecord(new), Object::RebuildRecord(known)) => new.predates(known),
        (Object::CopyAccount(new), Object::CopyAccount(known)) => new.predates(known),
        (Object::Directive(new), Object::Directive(known)) => new.predates(known),
        (Object::TeamPause(new), Object::TeamPause(known)) => new.predates(known),
        (Object::TeamPolicy(new), Object::TeamPolicy(known)) => new.predates(known),
        _ => false,
    }
}
