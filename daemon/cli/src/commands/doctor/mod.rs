//! `kbheal doctor`

mod components;
mod surroundings;

use std::{path::PathBuf, process::ExitCode};

use chrono::Utc;
use clap::Args;
use kbheal_engine::report;
use kbheal_k8s::{Api, admission, crd, discovery, lease, rights};
use kbheal_model::{Kind, Mode, time::Duration};
use kbheal_policy::PolicySet;
use serde::Serialize;
use serde_json::json;

use crate::{
    args::ClusterArgs,
    fleet::Fleet,
    output::{Format, count},
    policies::Reading,
    run::LeaseArgs,
};

const APPLY_CRDS: &str = "Install or upgrade the chart, or run: kbheal crds | kubectl apply -f -";
const GRANT_JOBS: &str = "To have postProvision actions run there, add the namespace to the chart's rights.jobsIn, or bind deploy/rbac-jobs.yaml in it.";
/// Four times the Lease's length, which leaves room for clocks that differ.
const LEADER_SILENT_AFTER: Duration = Duration::minutes(1);

#[derive(Args)]
pub struct DoctorArgs {
    /// The daemon's policy files, or directories to search for them
    #[arg(long = "policies", num_args = 1.., value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// Check for a daemon that runs with --observe-only
    #[arg(long)]
    observe_only: bool,
    #[command(flatten)]
    lease: LeaseArgs,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    status: Status,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fix: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

pub async fn doctor(args: &DoctorArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<ExitCode> {
    let mut checks = Checks::default();
    let policies = checks.policies(args);
    if let Err(error) = checks.installation(args, cluster, policies).await {
        // These errors come with their fix.
        checks.add("cluster", Status::Failed, format!("{error:#}"), "");
    }
    let number = |status| checks.0.iter().filter(|check| check.status == status).count();
    let (failed, warnings) = (number(Status::Failed), number(Status::Warning));
    format.print(&json!({"ok": failed == 0, "checks": checks.0}), || {
        let total = format!("{failed} failed, {}.", count(warnings, "warning", "warnings"));
        checks.0.iter().flat_map(Check::lines).chain([total]).collect()
    })?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Check {
    fn lines(&self) -> Vec<String> {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warn",
            Status::Failed => "FAIL",
        };
        let fix = (!self.fix.is_empty()).then(|| format!("{:18}fix: {}", "", self.fix));
        [format!("{status:<5} {:<11} {}", self.check, self.message)].into_iter().chain(fix).collect()
    }
}

impl Checks {
    fn add(&mut self, check: &'static str, status: Status, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Check { check, status, message: message.into(), fix: fix.into() });
    }

    fn policies(&mut self, args: &DoctorArgs) -> Option<PolicySet> {
        if args.policies.is_empty() {
            let fix = "Pass --policies to check them, the rights they need and what they cover.";
            self.add("policies", Status::Warning, "not checked", fix);
            return None;
        }
        let fix = "Correct the file; `kbheal validate` shows the line.";
        match Reading::of(&args.policies).parse() {
            Ok(set) => {
                let acting = set.summary().filter(|(_, mode, _)| *mode != Mode::Observe && !args.observe_only).count();
                self.add(
                    "policies",
                    Status::Ok,
                    format!("{} valid, of which {acting} can act", set.summary().count()),
                    "",
                );
                set.warnings.iter().for_each(|warning| self.add("policies", Status::Warning, warning.to_string(), fix));
                Some(set)
            }
            Err(rejected) => {
                rejected.0.iter().for_each(|problem| self.add("policies", Status::Failed, problem.to_string(), fix));
                None
            }
        }
    }

    async fn installation(
        &mut self,
        args: &DoctorArgs,
        cluster: &ClusterArgs,
        policies: Option<PolicySet>,
    ) -> anyhow::Result<()> {
        let api = cluster.connect().await?.limited_to(&cluster.namespaces);
        self.add("kubeblocks", Status::Ok, format!("version {} at {}", api.version, api.server()), "");
        self.crds(&api).await?;

        let (kinds, lease_key) = (rights::readable_kinds(&api, true, Kind::is_optional).await?, args.lease.key(&api));
        let needs = rights::Needs::of_daemon(&policies.clone().unwrap_or_default(), api.version, !args.observe_only);
        let needs = rights::Needs { kinds: &kinds, lease_namespace: Some(&lease_key.namespace), ..needs };
        self.user(&api).await?;
        self.permissions(&api, &needs, Status::Failed, &format!("{}.", rights::HOW_TO_GRANT)).await?;

        match lease::holder(&api, &lease_key).await {
            Ok(Some((holder, renewed))) if !LEADER_SILENT_AFTER.has_passed(renewed, Utc::now()) => {
                self.add("daemon", Status::Ok, format!("{holder} leads"), "")
            }
            Ok(_) => {
                let fix = "Start kbheal, or name its Lease with --lease-namespace and --lease-name.";
                self.add("daemon", Status::Warning, format!("no daemon holds Lease {lease_key}"), fix)
            }
            Err(error) => self.add("daemon", Status::Warning, format!("not checked: {error}"), rights::HOW_TO_GRANT),
        }
        self.names(&api).await;
        let has_policies = policies.is_some();
        let mut fleet = Fleet::live(api.clone(), policies.unwrap_or_default()).await?;
        if !args.observe_only {
            // Only a warning: a Job can read its namespace's Secrets, so the right may be withheld on purpose.
            let needs =
                rights::Needs { jobs_in: &report::namespaces_with_jobs(&fleet.context), ..rights::Needs::default() };
            self.permissions(&api, &needs, Status::Warning, GRANT_JOBS).await?;
            fleet.context.rights = rights::optional(&api).await?;
        }
        fleet.context.evaluate(fleet.now);
        self.surroundings(&api, &fleet.context, &kinds).await;
        self.components(fleet, has_policies, &lease_key.namespace).await;
        Ok(())
    }

    async fn crds(&mut self, api: &Api) -> anyhow::Result<()> {
        match (discovery::has_crds(api).await?, crd::outdated(api).await) {
            (false, _) => self.add("crds", Status::Failed, "kbheal's CRDs are not installed", APPLY_CRDS),
            (true, Ok(outdated)) if outdated.is_empty() => self.add("crds", Status::Ok, "installed and up to date", ""),
            (true, Ok(outdated)) => {
                self.add("crds", Status::Failed, format!("older than this kbheal: {}", outdated.join(", ")), APPLY_CRDS)
            }
            (true, Err(_)) => {
                self.add("crds", Status::Ok, "installed; the API server does not say whether they are up to date", "")
            }
        }
        Ok(())
    }

    async fn names(&mut self, api: &Api) {
        match admission::vouched_since(api).await {
            Ok(Some(_)) => {
                self.add("names", Status::Ok, "the API server vouches for the names in kbheal's records", "")
            }
            _ => {
                let fix = "Leave the chart's admissionPolicy on. It takes Kubernetes 1.30 or later.";
                self.add(
                    "names",
                    Status::Warning,
                    "no admission policy is seen to vouch for names, so records call them unverified",
                    fix,
                )
            }
        }
    }

    async fn user(&mut self, api: &Api) -> anyhow::Result<()> {
        let user = rights::user_name(api).await?;
        match user.starts_with("system:serviceaccount:") {
            true => self.add("user", Status::Ok, user, ""),
            false => {
                let fix = "For the daemon's, add --as system:serviceaccount:NAMESPACE:NAME.";
                self.add("user", Status::Warning, format!("the permissions below are those of {user}"), fix)
            }
        }
        Ok(())
    }

    async fn permissions(
        &mut self,
        api: &Api,
        needs: &rights::Needs<'_>,
        if_missing: Status,
        fix: &str,
    ) -> anyhow::Result<()> {
        for right in rights::review_all(api, needs).await? {
            match right.missing.as_slice() {
                [] => self.add("permission", Status::Ok, format!("{} {}", right.granted.join(", "), right.on), ""),
                verbs => self.add("permission", if_missing, format!("cannot {} {}", verbs.join(", "), right.on), fix),
            }
        }
        Ok(())
    }
}
