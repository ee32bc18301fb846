use crate::{Key, LabelSelector, MACHINE_LABELS, NodeTerm, Requirement, Text, time::Time};

pub const RETAIN: &str = "Retain";
/// A trial cluster has this label, and a name that starts so. A label can be added to any Cluster, but no name changes.
pub const TRIAL_LABEL: &str = "kbheal.io/trial";
pub const TRIAL_PREFIX: &str = "kbtrial-";

/// Their volumes are never on a node's own disks. Drivers that tie a volume to a zone need no entry.
const NETWORK_DRIVERS: &str =
    "awsElasticBlockStore azureDisk azureFile cephfs cinder fc gcePersistentDisk iscsi nfs rbd
    vsphereVolume cephfs.csi.ceph.com cinder.csi.openstack.org csi.trident.netapp.io csi.vsphere.vmware.com
    disk.csi.azure.com efs.csi.aws.com file.csi.azure.com filestore.csi.storage.gke.io nfs.csi.k8s.io rbd.csi.ceph.com
    rook-ceph.cephfs.csi.ceph.com rook-ceph.rbd.csi.ceph.com smb.csi.k8s.io";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersistentVolume {
    pub key: Key,
    pub uid: Text,
    pub affinity: Vec<NodeTerm>,
    pub storage_class: Text,
    pub bytes: u64,
    pub reclaim_policy: Text,
    pub claim: Option<Key>,
    /// When it was created or last changed phase, by the control plane's clock.
    pub bound_at: Option<Time>,
    /// The OpsRequest that filled it.
    pub rebuilt_by: Option<Text>,
    /// The operator made it for a claim with a data source.
    pub is_populated: bool,
    /// Set while kbheal has it on `Retain`.
    pub kept: Option<Kept>,
    /// The machine on which it was last seen to work, noted once that is another than the one that made it.
    pub seen_on: Option<Text>,
    /// Its CSI driver, or else the field of its spec that gives its source.
    pub driver: Text,
    pub modes: Modes,
    /// A label of its affinity that names a machine, beside [`MACHINE_LABELS`]. The snapshot fills it in.
    pub machine_label: Option<Text>,
}

/// The access modes and the volume mode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Modes {
    /// One bit for each.
    pub access: u8,
    pub is_block: bool,
}

impl Modes {
    pub fn satisfy(self, wanted: Self) -> bool {
        self.is_block == wanted.is_block && (self.access == 0 || wanted.access & !self.access == 0)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kept {
    pub incident: Text,
    pub original_policy: Text,
}

/// The one machine that a local volume lives on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pin<'a> {
    /// `None` when the volume requires a Node's name instead of a label.
    pub label: Option<&'a str>,
    pub machine: &'a Text,
}

impl PersistentVolume {
    pub fn pin(&self) -> Option<Pin<'_>> {
        let mut pins = self.affinity.iter().map(|term| self.pin_of(term));
        let first = pins.next()??;
        pins.all(|pin| pin.is_some_and(|pin| pin.machine == first.machine)).then_some(first)
    }

    fn pin_of<'a>(&self, term: &'a NodeTerm) -> Option<Pin<'a>> {
        let names_a_machine =
            |label: &Text| MACHINE_LABELS.contains(&label.as_str()) || self.machine_label.as_ref() == Some(label);
        let mut rules = term.match_expressions.iter().filter(|rule| names_a_machine(&rule.key));
        rules.find_map(|rule| Some(Pin { label: Some(&rule.key), machine: rule.only_value()? })).or_else(|| {
            term.match_fields.iter().find_map(Requirement::only_value).map(|machine| Pin { label: None, machine })
        })
    }

    /// The labels of which its affinity demands one value.
    pub fn tying_labels(&self) -> impl Iterator<Item = &Text> {
        let rules = self.affinity.iter().flat_map(|term| &term.match_expressions);
        rules.filter(|rule| rule.only_value().is_some()).map(|rule| &rule.key)
    }

    /// A volume goes on naming its last claim after that has been deleted.
    pub fn belongs_to(&self, namespace: &str) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.namespace == namespace)
    }

    /// Whether its data is known to outlive the node that it is attached to. `drivers` are those that a user vouches for.
    pub fn outlives_its_node(&self, drivers: &[Text]) -> bool {
        let is_on_host = matches!(self.driver.as_str(), "hostPath" | "local");
        let is_vouched_for =
            drivers.contains(&self.driver) || NETWORK_DRIVERS.split_whitespace().any(|name| self.driver == name);
        self.pin().is_none() && (is_vouched_for || (!is_on_host && !self.affinity.is_empty()))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersistentVolumeClaim {
    pub key: Key,
    pub uid: Text,
    /// The InstanceSet of the component whose labels it carries.
    pub set: Option<Text>,
    pub volume: Option<Text>,
    pub phase: Text,
    pub storage_class: Text,
    pub bytes: u64,
    pub modes: Modes,
    pub deleting: bool,
    /// On a rebuild's temporary claims, and on the instance's own claims after the swap.
    pub rebuilt_by: Option<Text>,
}

impl PersistentVolumeClaim {
    /// The trial cluster that it was made for. Its name has to say so too, since anyone can change its labels.
    pub fn trial(&self) -> Option<Key> {
        let set = self.set.as_ref().filter(|set| self.key.name.contains(&format!("-{set}-")))?;
        let (unique, _) = set.strip_prefix(TRIAL_PREFIX)?.split_once('-')?;
        let is_kbheals = unique.len() == 8 && unique.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_kbheals.then(|| self.key.sibling(format!("{TRIAL_PREFIX}{unique}")))
    }

    /// The OpsRequest that made this claim to restore into, unless it is an instance's own.
    pub fn temporary_for(&self) -> Option<&str> {
        let request_uid = self.key.name.strip_prefix("rebuild-")?.split('-').next()?;
        let is_operators_name = request_uid.len() == 8 && request_uid.bytes().all(|digit| digit.is_ascii_hexdigit());
        self.rebuilt_by.as_deref().filter(|_| is_operators_name)
    }
}

/// What new claims are made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimTemplate {
    pub name: Text,
    pub storage_class: Text,
    /// Zero if only the name is known, as in a snapshot that an earlier kbheal wrote.
    pub bytes: u64,
    pub modes: Modes,
}

impl From<&str> for ClaimTemplate {
    fn from(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageClass {
    pub key: Key,
    /// It has no provisioner, so a claim needs a volume that is already there.
    pub is_static: bool,
    pub provisioner: Text,
    /// A claim gets its volume before any pod has a node.
    pub binds_at_once: bool,
    pub allowed_topologies: Vec<NodeTerm>,
    /// When it was created, if it is marked as the default.
    pub default_since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CSIStorageCapacity {
    pub key: Key,
    pub storage_class: Text,
    pub nodes: Option<LabelSelector>,
    pub largest_volume: u64,
    /// For all volumes together, if the driver says.
    pub free: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CSIDriver {
    pub key: Key,
    /// The scheduler then takes a node with no published capacity to have none.
    pub publishes_capacity: bool,
}
