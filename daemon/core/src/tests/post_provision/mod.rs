//! postProvision, where an end-to-end test would be slow or could not choose its moment.

mod drain;
mod kills;
mod replies;
mod terms;
mod tracking;

use serde_json::{Value, json};

use super::world::{Blueprint, DB0, DB1, DB2, World, key, parse, span};
use crate::{
    Planner,
    incident::{self, Incident},
    model::*,
    planner::Options,
    post_provision::{Action, Answer, Outcome, Phase, PostProvisionRun, Sequel, Stage, Wish},
    snapshot::Snapshot,
    time::Time,
};

const SET: &str = "db-mysql";
const OPERATORS_JOB: &str = "kb-post-provision-job-db-mysql";

/// One component of three replicas and no operator: a test makes every change but kbheal's own writes.
struct Bench {
    planner: Planner,
    now: Time,
    /// The pod of each call or Job that kbheal has started.
    started: Vec<String>,
    /// Marks, and the suspensions and deletions of Jobs.
    writes: Vec<&'static str>,
    /// What each sidecar's log says. `None` if it cannot be read.
    log: Option<String>,
    /// The pods of the operator's Job.
    job_pods: Vec<Pod>,
    refuses_jobs: bool,
}

impl Bench {
    /// The policy enforces `Provision`, but for `changes`.
    fn new(version: KubeBlocks, action: Declaration, changes: Value) -> Self {
        let world = World::with(Blueprint::default());
        let mut snapshot = Snapshot::new(version);
        for object in Kind::ALL.iter().flat_map(|kind| world.api.objects(*kind)) {
            snapshot.apply(object.clone());
        }
        let mut spec = json!({"mode": "Enforce", "triggers": ["Provision"]});
        changes.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
        let policy = json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "PostProvisionPolicy", "metadata": {"name": "p"}, "spec": spec});
        let planner = Planner::new(snapshot, parse(&[policy]), Options::default());
        let mut bench = Self {
            planner,
            now: world.now,
            started: vec![],
            writes: vec![],
            log: Some(String::new()),
            job_pods: vec![],
            refuses_jobs: false,
        };
        bench.declare(Some(Declaration { has_command: true, has_image: true, ..action }));
        bench.edit(SET, |set: &mut InstanceSet| set.all_ready = true);
        for (name, host) in [DB0, DB1, DB2].into_iter().zip(1..) {
            let agent = Some(Agent { port: 3501, running: true, ..Agent::default() });
            bench.edit(name, |pod: &mut Pod| (pod.ip, pod.agent) = (format!("127.0.0.{host}").into(), agent));
        }
        bench
    }

    fn on(version: KubeBlocks) -> Self {
        Self::new(version, Declaration::default(), json!({}))
    }

    fn declare(&mut self, post_provision: Option<Declaration>) {
        let definition =
            ComponentDefinition { key: Key::global("mysql-8.0"), service_kind: "mysql".into(), post_provision };
        self.planner.snapshot.apply(definition);
    }

    fn edit<T: Stored + Clone>(&mut self, name: &str, change: impl FnOnce(&mut T)) {
        let mut object = self.planner.snapshot.find::<T>(&key(name)).unwrap().clone();
        change(&mut object);
        self.planner.snapshot.apply(object);
    }

    fn mark(&self) -> Option<&str> {
        self.planner.snapshot.find::<Component>(&key(SET)).unwrap().post_provision_mark.as_deref()
    }

    fn put_operators_job(&mut self, uid: &str, state: JobState) {
        let live_pods = u32::from(state == JobState::Unfinished);
        let job =
            Job { key: key(OPERATORS_JOB), uid: uid.into(), set: Some(SET.into()), state, live_pods, ..Job::default() };
        self.planner.snapshot.apply(job);
    }

    /// The first run is done, and a rebuild has just healed whose policy asks for the action of `component`.
    fn heal(&mut self, component: &str) {
        self.edit(SET, |component: &mut Component| component.post_provision_mark = Some("done".into()));
        self.pass("1s");
        let cluster_uid = self.planner.snapshot.find::<Cluster>(&key("db")).unwrap().uid.clone();
        let (cluster, instance) = ("db".into(), DB1.into());
        let spec = incident::Spec { cluster, cluster_uid, component: "mysql".into(), instance, ..Default::default() };
        let sequel = json!({"component": component, "policy": "p", "opsRequest": "request", "phase": "Waiting"});
        let status = json!({"phase": "Healed", "closedAt": self.now, "postProvision": sequel});
        let status = serde_json::from_value(status).unwrap();
        self.planner.snapshot.apply(Incident { key: key("incident"), spec, status, ..Incident::default() });
    }

    fn sequel(&self) -> Option<&Sequel> {
        self.planner.snapshot.find::<Incident>(&key("incident"))?.status.post_provision.as_ref()
    }

    /// A new process has the objects, and nothing else.
    fn restart(&mut self) {
        self.restart_with(Options::default());
    }

    fn restart_with(&mut self, options: Options) {
        let mut snapshot = std::mem::replace(&mut self.planner.snapshot, Snapshot::new(KubeBlocks::V1_0));
        snapshot.touch_every_set();
        self.planner = Planner::new(snapshot, self.planner.policies().clone(), options);
    }

    /// The newest.
    fn run(&self) -> &PostProvisionRun {
        self.planner.snapshot.all::<PostProvisionRun>().max_by_key(|run| run.status.opened_at).unwrap()
    }

    fn verdict(&self) -> (Phase, &str) {
        (self.run().status.phase, &self.run().status.reason)
    }

    fn ask_for_retry(&mut self) {
        let (name, wish) = (self.run().key.name.clone(), Wish { by: "ann".into(), at: self.now });
        self.edit(&name, |run: &mut PostProvisionRun| run.spec.retry = Some(wish));
    }

    fn answer(&mut self, outcome: Outcome) {
        let (run, started_at) = (self.run().key.clone(), self.run().attempt_in_flight().unwrap().started_at);
        self.planner.call_ended(&run, started_at, Answer::new(outcome, ""));
        self.settle();
    }

    fn pass(&mut self, time: &str) {
        let end = span(time).after(self.now);
        self.settle();
        while self.now < end {
            self.now = span("1s").after(self.now);
            self.settle();
        }
    }

    fn settle(&mut self) {
        for _ in 0..50 {
            let Some(step) = self.planner.plan_post_provision(1, self.now).into_iter().next() else { return };
            self.carry_out(&step.subject, step.action);
        }
        panic!("the planner spins: {:#?}", self.run());
    }

    fn carry_out(&mut self, subject: &Key, action: Action) {
        let snapshot = &mut self.planner.snapshot;
        match action {
            Action::Store(run) => drop(snapshot.apply(PostProvisionRun { resource_version: Some("1".into()), ..*run })),
            Action::StoreAndCall(run, call) => {
                self.started.push(run.attempt_in_flight().unwrap().pod.to_string());
                snapshot.apply(*run);
                self.planner.call_began(subject, call.started_at);
            }
            Action::ReadAgentLog { pod, .. } => self.planner.agent_log_read(subject, &pod.name, self.log.as_deref()),
            Action::ReadJobPods { uid, .. } => {
                let pods: Vec<Object> = self.job_pods.iter().cloned().map(Into::into).collect();
                self.planner.job_pods_read(subject, uid, &pods, self.now);
            }
            Action::StoreIncident(incident) => drop(snapshot.apply(*incident)),
            Action::Mark { value, .. } => {
                self.writes.push("mark");
                self.edit(SET, |component: &mut Component| component.post_provision_mark = value.map(Name::from));
            }
            Action::CreateJob(_) | Action::SuspendJob { .. } | Action::DeleteJob { .. } if self.refuses_jobs => {
                self.planner.job_refused(subject, "no rights".into());
            }
            Action::CreateJob(order) => {
                self.started.push(order.template_pod.into());
                snapshot.apply(Job { key: order.job, set: Some(SET.into()), ..Job::default() });
            }
            Action::SuspendJob { job, .. } => {
                self.writes.push("suspend");
                self.edit(&job.name, |job: &mut Job| (job.suspended, job.live_pods) = (true, 0));
            }
            Action::DeleteJob { job, .. } => {
                self.writes.push("delete");
                snapshot.remove(Kind::Job, &job);
            }
            Action::Delete { .. } => drop(snapshot.remove(Kind::PostProvisionRun, subject)),
        }
    }
}

fn log_line(action: &str, result: &str) -> String {
    format!("2027-01-15T08:00:00Z\tINFO\tAction Executed\t{}\n", json!({"action": action, "result": result}))
}

fn selecting(selector: &str, matching_key: &str) -> Declaration {
    Declaration { selector: Some(selector.into()), matching_key: matching_key.into(), ..Declaration::default() }
}
