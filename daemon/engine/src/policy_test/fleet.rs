//! Fills the world with the fleet that a test describes.

use kbheal_model::team_policy::Namespace;
use kbheal_model::{run::AttemptOutcome, *};
use kbheal_policy::policy_test::{self, ActionOutcome, ActionState, Database, Placed};

use super::Simulator;
use crate::world::{Replica, labels};

const VOLUME: &str = "data";

fn set_key(database: &Database) -> Key {
    Key::new(&database.namespace, database.set())
}

fn replica(name: &str, database: &Database) -> Replica {
    Replica {
        namespace: database.namespace.as_str().into(),
        name: name.into(),
        cluster: database.name.as_str().into(),
        component: database.component.as_str().into(),
        set: database.set().into(),
        claims: labels(&[(VOLUME, &format!("{VOLUME}-{name}"))]),
        storage_class: database.volume.storage_class.as_str().into(),
        is_mobile: !database.volume.local,
        pod_labels: database.pod_labels.clone(),
        needs: Needs::default(),
        has_action: database.post_provision.is_some(),
    }
}

fn attempt_outcome(outcome: &ActionOutcome) -> AttemptOutcome {
    match outcome {
        ActionOutcome::Succeeded => AttemptOutcome::Succeeded,
        ActionOutcome::Failed => AttemptOutcome::Failed,
        ActionOutcome::Unknown => AttemptOutcome::Unknown,
    }
}

fn method(backup: &policy_test::Backup) -> Method {
    let action_set = if backup.logical { "logical" } else { "physical" }.into();
    Method { name: backup.method().into(), action_set, snapshots_volumes: false, is_unstated: backup.method.is_none() }
}

fn coverage(database: &Database) -> Coverage {
    Coverage {
        cluster: database.name.as_str().into(),
        component: database.component.as_str().into(),
        sharding: database.sharding.clone().map(Text::from),
        targets: database.sharding.iter().map(|_| database.component.as_str().into()).collect(),
        every_pod: false,
    }
}

impl Simulator<'_> {
    fn put(&mut self, object: impl Into<Object>) {
        self.world.api.put(object);
    }

    pub(super) fn populate(&mut self) {
        for (name, zone) in self.spec.machines() {
            self.add_machine(&name, zone);
        }
        for (name, prepares_data) in [("physical", true), ("logical", false)] {
            let backup_type = "Full".into();
            self.put(ActionSet { key: Key::global(name), backup_type, prepares_data, has_post_ready: !prepares_data });
        }
        let place = |Placed { name, database, node }| (replica(&name, database), node);
        let placed: Vec<(Replica, String)> = self.spec.instances().into_iter().map(place).collect();
        placed.iter().for_each(|(replica, node)| self.world.settle_in(replica, node));
        for database in &self.spec.clusters {
            self.add_component(database);
            self.add_backups(database);
            let (set, world) = (set_key(database).name, &mut self.world);
            world.proof_outcomes.insert(set.clone(), database.proof_outcomes.clone().into());
            world.step_outcomes.insert(set.clone(), database.step_outcomes);
            world.actions.outcomes.insert(set, database.post_provision_outcomes.iter().map(attempt_outcome).collect());
        }
        for of_component in placed.chunk_by(|(one, _), (next, _)| one.set == next.set) {
            of_component.iter().for_each(|(replica, node)| self.world.create_pod(replica, Some(node)));
            self.world.components.push(of_component.iter().map(|(replica, _)| replica.clone()).collect());
        }
    }

    pub(super) fn add_machine(&mut self, name: &str, zone: &str) {
        let uid = self.world.api.new_uid();
        let mut node = Node {
            key: Key::global(name),
            machine_id: uid.clone(),
            uid,
            created: Some(self.world.now),
            labels: labels(&[(HOSTNAME_LABEL, name), (ZONE_LABEL, zone)]),
            conditions: labels(&[
                ("Ready", "True"),
                ("DiskPressure", "False"),
                ("MemoryPressure", "False"),
                ("PIDPressure", "False"),
            ]),
            allocatable: Resources { millicores: 64_000, memory: 256 << 30, pods: 10_000, ..Resources::default() },
            ..Node::default()
        };
        node.labels.extend(self.spec.node_labels.get(name).into_iter().flat_map(Labels::iter));
        self.machines.insert(name.to_owned(), node.clone());
        self.put(node);
    }

    fn add_component(&mut self, database: &Database) {
        let (key, cluster_key) = (set_key(database), Key::new(&database.namespace, &database.name));
        let uid = self.world.api.new_uid();
        let known = self.world.api.get::<Cluster>(&database.name).cloned();
        let mut cluster =
            known.unwrap_or(Cluster { key: cluster_key, uid, phase: "Running".into(), ..Cluster::default() });
        cluster.labels.extend(database.labels.iter());
        cluster.annotations.extend(database.annotations.iter());
        cluster.paused = cluster.annotations.get(PAUSED_ANNOTATION).is_some_and(|value| pauses(value));
        self.put(cluster);
        let mut namespace = self.world.api.get::<Namespace>(&database.namespace).cloned().unwrap_or_default();
        namespace.labels.extend(database.namespace_labels.iter());
        namespace.labels.insert("kubernetes.io/metadata.name".into(), database.namespace.as_str().into());
        self.put(Namespace { key: Key::global(&database.namespace), ..namespace });
        self.put(ComponentDefinition {
            key: Key::global(database.definition()),
            can_switch_over: true,
            service_kind: database.service_kind.as_ref().unwrap_or(&database.component).as_str().into(),
            post_provision: database.post_provision.map(|_| Declaration {
                has_command: true,
                has_image: true,
                ..Declaration::default()
            }),
        });
        let is_failing = database.post_provision == Some(ActionState::Failing);
        let uid = self.world.api.new_uid();
        self.put(Component {
            key: key.clone(),
            uid,
            definition: database.definition().into(),
            sharding: database.sharding.clone().map(Text::from),
            phase: "Running".into(),
            post_provision_mark: (database.post_provision == Some(ActionState::Done)).then(|| "done".into()),
            post_provision_failed: is_failing && self.spec.version().capabilities().reports_failed_post_provision,
            ..Component::default()
        });
        if is_failing && self.spec.version().capabilities().runs_actions_as_jobs {
            self.world.add_job(
                key.sibling(operators_job_name(&key)),
                &key.name,
                JobState::Failed { exit_code: Some(1) },
            );
        }
        self.put(InstanceSet {
            instances: Some(
                (0..database.replica_count()).map(|ordinal| format!("{}-{ordinal}", key.name).into()).collect(),
            ),
            key,
            cluster: database.name.as_str().into(),
            component: database.component.as_str().into(),
            has_roles: true,
            primary_role: Some("primary".into()),
            volume_templates: vec![VOLUME.into()],
            ..InstanceSet::default()
        });
    }

    fn add_backups(&mut self, database: &Database) {
        let mut methods: Vec<Method> = database.backups.iter().map(method).collect();
        methods.extend(methods.is_empty().then(|| method(&policy_test::Backup::default())));
        let repo = database.backups.first().cloned().unwrap_or_default().repo;
        let policy = BackupPolicy {
            key: set_key(database),
            coverage: coverage(database),
            available: true,
            is_default: true,
            repo: Some(repo.as_str().into()),
            role: Some("secondary".into()),
            methods,
        };
        for repo in database.backups.iter().map(|backup| &backup.repo).chain([&repo]) {
            self.put(BackupRepo { key: Key::global(repo), ready: true, is_default: false });
        }
        for (backup, number) in database.backups.iter().zip(1..) {
            let name = backup.name.clone().unwrap_or_else(|| format!("{}-backup-{number}", database.set()));
            self.put(Backup {
                labels: backup.labels.clone(),
                phase: if backup.completed { "Completed" } else { "Failed" }.into(),
                method: Some(method(backup)),
                repo: Some(backup.repo.as_str().into()),
                created: None,
                taken: self.spec.start.checked_sub_signed(chrono::TimeDelta::seconds(backup.age.as_seconds().into())),
                ..self.world.backup_by(&policy, &name)
            });
        }
        self.put(policy);
    }
}
