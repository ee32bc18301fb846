//! Puts nodes, databases and backups into the world.

use kbheal_model::{
    time::{Duration, Time},
    *,
};

use super::{Replica, World, labels};

#[derive(Clone)]
pub struct Blueprint {
    pub namespace: &'static str,
    pub cluster: &'static str,
    pub component: &'static str,
    pub sharding: Option<&'static str>,
    /// One instance on each.
    pub nodes: Vec<&'static str>,
    /// Of the instances, if they are not numbered from 0.
    pub names: Vec<&'static str>,
    pub volumes: Vec<&'static str>,
    pub needs: Needs,
}

impl Default for Blueprint {
    fn default() -> Self {
        Self::on("db", &["n1", "n2", "n3"])
    }
}

impl Blueprint {
    pub fn on(cluster: &'static str, nodes: &[&'static str]) -> Self {
        let needs = Needs {
            requests: Resources { millicores: 1000, memory: 1 << 30, pods: 1, ..Resources::default() },
            ..Needs::default()
        };
        Self {
            namespace: "default",
            cluster,
            component: "mysql",
            sharding: None,
            nodes: nodes.to_vec(),
            names: Vec::new(),
            volumes: vec!["data"],
            needs,
        }
    }
}

fn xtrabackup() -> Method {
    Method { name: "xtrabackup".into(), action_set: "physical".into(), ..Method::default() }
}

impl World {
    pub(super) fn install_addon(&mut self) {
        self.api.put(ComponentDefinition {
            post_provision: None,
            can_switch_over: true,
            key: Key::global("mysql-8.0"),
            service_kind: "mysql".into(),
        });
        self.api.put(BackupRepo { key: Key::global("repo"), ready: true, is_default: true });
        for (name, prepares_data) in [("physical", true), ("logical", false)] {
            let backup_type = "Full".into();
            self.api.put(ActionSet { key: Key::global(name), backup_type, prepares_data, has_post_ready: true });
        }
    }

    /// Registers the machine, or registers it again with its disks as they were.
    pub fn add_node(&mut self, name: &str) {
        let uid = self.api.new_uid();
        self.api.put(Node {
            key: Key::global(name),
            machine_id: uid.clone(),
            uid,
            created: Some(self.now),
            labels: labels(&[(HOSTNAME_LABEL, name)]),
            conditions: labels(&[("Ready", "True")]),
            allocatable: Resources { millicores: 16_000, memory: 64 << 30, pods: 110, ..Resources::default() },
            ready_since: Some(self.now),
            ..Node::default()
        });
    }

    pub fn label_nodes(&mut self, nodes: &[&str], label: &str, value: &str) {
        for name in nodes {
            self.api.edit(name, |node: &mut Node| node.labels.extend([(label, value)]));
        }
    }

    /// The first component of a cluster brings the Cluster, a BackupPolicy and the backup `<cluster>-b1`.
    pub fn add_database(&mut self, blueprint: Blueprint) {
        let Blueprint { namespace, cluster, component, sharding, nodes, names, volumes, needs } = blueprint;
        let set = set_name(cluster, component);
        let replica = |ordinal: usize| {
            let name = names.get(ordinal).map_or_else(|| format!("{set}-{ordinal}").into(), |name| Text::from(*name));
            let claims = volumes.iter().map(|volume| (volume.to_string(), format!("{volume}-{name}"))).collect();
            Replica {
                namespace: namespace.into(),
                name,
                cluster: cluster.into(),
                component: component.into(),
                set: set.clone(),
                claims,
                storage_class: "local".into(),
                needs: needs.clone(),
                ..Replica::default()
            }
        };
        let replicas: Vec<Replica> = (0..nodes.len()).map(replica).collect();
        self.api.put(Component {
            key: Key::new(namespace, &set),
            definition: "mysql-8.0".into(),
            sharding: sharding.map(Into::into),
            phase: "Running".into(),
            ..Component::default()
        });
        self.api.put(InstanceSet {
            key: Key::new(namespace, &set),
            cluster: cluster.into(),
            component: component.into(),
            instances: Some(replicas.iter().map(|replica| replica.name.clone()).collect()),
            has_roles: true,
            primary_role: Some("primary".into()),
            volume_templates: volumes.iter().map(|volume| ClaimTemplate::from(*volume)).collect(),
            ..InstanceSet::default()
        });
        for (replica, node) in replicas.iter().zip(nodes) {
            self.settle_in(replica, node);
            self.create_pod(replica, Some(node));
        }
        self.components.push(replicas.into());
        if self.api.get::<Cluster>(cluster).is_none() {
            self.add_cluster(namespace, cluster, component, sharding);
        }
        self.run_workloads();
    }

    fn add_cluster(&mut self, namespace: &str, cluster: &str, component: &str, sharding: Option<&str>) {
        let uid = self.api.new_uid();
        self.api.put(Cluster { key: Key::new(namespace, cluster), uid, phase: "Running".into(), ..Cluster::default() });
        self.api.put(BackupPolicy {
            key: Key::new(namespace, format!("{cluster}-policy")),
            coverage: Coverage {
                cluster: cluster.into(),
                component: component.into(),
                sharding: sharding.map(Into::into),
                targets: sharding.iter().map(|_| component.into()).collect(),
                every_pod: false,
            },
            available: true,
            methods: vec![xtrabackup()],
            repo: Some("repo".into()),
            ..BackupPolicy::default()
        });
        self.add_backup(cluster, &format!("{cluster}-b1"), |_| {});
    }

    /// A usable backup taken just now, unless `adjust` spoils it.
    pub fn add_backup(&mut self, cluster: &str, name: &str, adjust: impl FnOnce(&mut Backup)) {
        let policy = self.api.get(&format!("{cluster}-policy")).unwrap();
        let mut backup = Backup { expires: Some(Duration::days(30).after(self.now)), ..self.backup_by(policy, name) };
        adjust(&mut backup);
        self.api.put(backup);
    }

    pub fn back_up(&mut self, instance: &str, name: &str) {
        let is_rebuilt = self.volume_of(instance).is_some_and(|volume| volume.rebuilt_by.is_some());
        self.stale_backups.extend((is_rebuilt && self.is_stale(instance)).then(|| name.into()));
        let cluster = self.replica(instance).cluster.clone();
        self.add_backup(&cluster, name, |backup| backup.source_pods = vec![instance.into()]);
    }

    /// The Continuous backup `<cluster>-log`.
    pub fn add_archive(&mut self, cluster: &str) {
        self.add_backup(cluster, &format!("{cluster}-log"), |archive| {
            (archive.backup_type, archive.phase, archive.expires) = ("Continuous".into(), "Running".into(), None);
            archive.archived_from = Some(Time::UNIX_EPOCH);
        });
    }

    pub fn declare(&mut self, post_provision: Option<Declaration>) {
        self.api.edit("mysql-8.0", |definition: &mut ComponentDefinition| definition.post_provision = post_provision);
    }

    /// Gives every component another definition.
    pub fn become_engine(&mut self, definition: &str, service_kind: &str) {
        let service_kind = service_kind.into();
        self.api.put(ComponentDefinition {
            key: Key::global(definition),
            service_kind,
            post_provision: None,
            can_switch_over: true,
        });
        for component in self.api.all::<Component>().cloned().collect::<Vec<_>>() {
            self.api.put(Component { definition: definition.into(), ..component });
        }
    }
}
