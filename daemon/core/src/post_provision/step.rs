//! What the planner asks its caller to do about postProvision.

use std::net::SocketAddr;

use super::PostProvisionRun;
use crate::{
    incident::Incident,
    model::{Key, Labels, Name, set_name},
    time::{Duration, Time},
};

#[derive(Clone, Debug)]
pub struct Step {
    /// The run that the step is for. For an incident's step, the incident.
    pub subject: Key,
    pub cluster: Name,
    pub component: Name,
    pub action: Action,
    /// Read the component's objects live, plan again, and take the subject's step from that plan instead.
    pub needs_live_view: bool,
}

impl Step {
    /// The key of its Component.
    pub fn set(&self) -> Key {
        self.subject.sibling(set_name(&self.cluster, &self.component))
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Store(Box<PostProvisionRun>),
    StoreIncident(Box<Incident>),
    Delete {
        uid: Name,
    },
    /// Set or remove the Component's mark, provided that the Component is still exactly as it was read.
    Mark {
        component: Key,
        resource_version: String,
        value: Option<String>,
    },
    /// Store the run, and make the call only if that write is known to have gone through. Unless it met a conflict,
    /// tell the planner with [`call_began`](crate::Planner::call_began) and [`call_ended`](crate::Planner::call_ended).
    StoreAndCall(Box<PostProvisionRun>, Call),
    /// Answer with [`Planner::agent_log_read`](crate::Planner::agent_log_read).
    ReadAgentLog {
        pod: Key,
        reaching_back: Duration,
    },
    /// Answer with [`Planner::job_pods_read`](crate::Planner::job_pods_read).
    ReadJobPods {
        job: Key,
        uid: Name,
    },
    CreateJob(JobOrder),
    SuspendJob {
        job: Key,
        uid: Name,
    },
    DeleteJob {
        job: Key,
        uid: Name,
    },
}

/// One blocking call to a kb-agent sidecar.
#[derive(Clone, Debug)]
pub struct Call {
    /// Tells this attempt from any other of the run.
    pub started_at: Time,
    pub address: SocketAddr,
    pub deadline: Duration,
    /// The ConfigMap with the component's variables.
    pub variables: Key,
    pub lists: Labels,
}

#[derive(Clone, Debug)]
pub struct JobOrder {
    pub job: Key,
    pub component: Key,
    pub definition: Name,
    pub template_pod: Name,
    /// The host name of the node that the Job has to run on.
    pub pinned_to: Option<Name>,
    pub deadline: Duration,
    pub lists: Vec<(String, String)>,
}
