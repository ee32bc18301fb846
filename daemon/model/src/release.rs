//! The KubeBlocks releases, and the one table of how they differ. Other code asks the table, not for a version.

use std::fmt;

use semver::Version;
use strum::VariantArray;

use crate::Key;

/// A line of releases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum KubeBlocks {
    V0_9,
    #[default]
    V1_0,
    V1_1,
    V1_2,
}

/// The operator's own Deployment, which is the only object that names its release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    pub key: Key,
    /// `None` during a rollout, or if the label is no version.
    pub version: Option<Version>,
}

/// What is known of the operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub line: KubeBlocks,
    pub exact: Option<Version>,
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub name: &'static str,
    /// The API version of Clusters, Components, their definitions and InstanceSets.
    pub workloads_version: &'static str,
    /// The API group of OpsRequests.
    pub operations_group: &'static str,
    /// The label by which a Restore names its OpsRequest.
    pub request_label: &'static str,
    /// The label of a volume that a rebuild has begun to swap in.
    pub staged_label: &'static str,
    /// Lifecycle actions run as Jobs, and not in a kb-agent sidecar. Such a switchover also accepts fewer candidates.
    pub runs_actions_as_jobs: bool,
    /// A failed postProvision action shows in the Component's conditions.
    pub reports_failed_post_provision: bool,
    /// kb-agent applies an action's `retryPolicy` itself, within one call.
    pub agent_retries: bool,
    /// A rebuild with no backup deletes the claims at once. It needs no old volume, and leaves no time to abort.
    pub rebuilds_without_old_volume: bool,
    /// Rebuilds that swap at the same time can end up with each other's volumes.
    pub has_swap_race: bool,
    /// A restored volume goes on naming the request that made it.
    pub marks_volumes: bool,
    pub rebuilds_shards: bool,
    pub has_trial_clusters: bool,
    /// A new Cluster names its backup in `spec.restore`, and not in an annotation.
    pub restores_by_spec: bool,
    /// A Switchover names only the instance that gets the role, and not the one that gives it up.
    pub switchover_names_only_the_candidate: bool,
    pub is_supported: bool,
}

impl KubeBlocks {
    /// From the oldest to the newest.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// Where its releases differ, [`Release::capabilities`] knows better.
    pub const fn capabilities(self) -> Capabilities {
        match self {
            Self::V0_9 => Capabilities {
                name: "0.9",
                workloads_version: "v1alpha1",
                operations_group: "apps.kubeblocks.io",
                request_label: "ops.kubeblocks.io/ops-name",
                staged_label: "apps.kubeblocks.io/rebuild-tmp-pvc",
                runs_actions_as_jobs: true,
                reports_failed_post_provision: false,
                agent_retries: false,
                rebuilds_without_old_volume: false,
                has_swap_race: true,
                marks_volumes: true,
                rebuilds_shards: true,
                has_trial_clusters: false,
                restores_by_spec: false,
                switchover_names_only_the_candidate: true,
                is_supported: true,
            },
            Self::V1_0 => Capabilities {
                name: "1.0",
                workloads_version: "v1",
                operations_group: "operations.kubeblocks.io",
                request_label: "operations.kubeblocks.io/ops-name",
                staged_label: "operations.kubeblocks.io/rebuild-tmp-pvc",
                runs_actions_as_jobs: false,
                has_trial_clusters: true,
                switchover_names_only_the_candidate: false,
                ..Self::V0_9.capabilities()
            },
            Self::V1_1 => Capabilities {
                name: "1.1",
                reports_failed_post_provision: true,
                rebuilds_without_old_volume: true,
                ..Self::V1_0.capabilities()
            },
            Self::V1_2 => Capabilities {
                name: "1.2",
                agent_retries: true,
                has_swap_race: false,
                rebuilds_shards: false,
                restores_by_spec: true,
                ..Self::V1_1.capabilities()
            },
        }
    }

    fn of(version: &Version) -> Self {
        match (version.major, version.minor) {
            (0, _) => Self::V0_9,
            (1, 0) => Self::V1_0,
            (1, 1) => Self::V1_1,
            _ => Self::V1_2,
        }
    }
}

impl Deployment {
    pub fn labelled(key: Key, version: &str) -> Self {
        Self { key, version: version.trim_start_matches('v').parse().ok() }
    }
}

impl Release {
    /// `served` is what the CRDs say. They cannot tell the later betas of 1.0.3, or the first alphas of 1.2, from 1.1.
    /// Of several operators the oldest counts, and one that could not work with those CRDs does not.
    pub fn of<'a>(served: KubeBlocks, operators: impl Iterator<Item = &'a Deployment>) -> Self {
        let fits = |version: &Version| match (served, KubeBlocks::of(version)) {
            (KubeBlocks::V1_0 | KubeBlocks::V1_1, line) => line != KubeBlocks::V0_9,
            (served, line) => served == line,
        };
        let versions = operators.map(|operator| operator.version.as_ref()).filter(|version| version.is_none_or(fits));
        let exact = versions.min().flatten().cloned();
        Self { line: exact.as_ref().map_or(served, KubeBlocks::of), exact }
    }

    pub fn capabilities(&self) -> Capabilities {
        let usual = self.line.capabilities();
        let Some(exact) = &self.exact else { return usual };
        // A change comes to each line of releases with a version of its own.
        let has = |firsts: &[&str]| {
            let mut firsts = firsts.iter().filter_map(|first| Version::parse(first).ok());
            firsts.any(|first| KubeBlocks::of(&first) == self.line && *exact >= first)
        };
        Capabilities {
            has_swap_race: !has(&["1.0.3-beta.7", "1.1.0-beta.6", "1.2.0-alpha.1"]),
            rebuilds_without_old_volume: has(&["1.0.3-beta.10", "1.1.0-beta.7", "1.2.0-alpha.2"]),
            marks_volumes: !has(&["1.1.0-beta.6", "1.2.0-alpha.1"]) || has(&["1.1.0-beta.7", "1.2.0-alpha.2"]),
            rebuilds_shards: usual.rebuilds_shards && *exact >= Version::new(0, 9, 3),
            is_supported: *exact >= Version::new(0, 9, 1) && (exact.major, exact.minor) <= (1, 2),
            ..usual
        }
    }
}

impl fmt::Display for KubeBlocks {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.capabilities().name)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.exact {
            Some(exact) => exact.fmt(out),
            None => self.line.fmt(out),
        }
    }
}

#[test]
fn each_release_is_taken_for_what_it_is() {
    use KubeBlocks::*;
    // What the CRDs say and the labels; then the release, the race, claims deleted at once, the mark and the shards.
    let rows: [(_, &[&str], _, _); 12] = [
        (V0_9, &["0.9.2"], "0.9.2", [true, false, true, false]),
        (V1_0, &["0.9.5", "v1.0.2"], "1.0.2", [true, false, true, true]),
        (V1_0, &["1.0.3-beta.7"], "1.0.3-beta.7", [false, false, true, true]),
        (V1_1, &["1.0.3-beta.9"], "1.0.3-beta.9", [false, false, true, true]),
        (V1_1, &["1.0.3-beta.10"], "1.0.3-beta.10", [false, true, true, true]),
        (V1_1, &["1.1.0-beta.5"], "1.1.0-beta.5", [true, false, true, true]),
        (V1_1, &["1.1.0-beta.6"], "1.1.0-beta.6", [false, false, false, true]),
        (V1_1, &["1.1.0", "1.0.2"], "1.0.2", [true, false, true, true]),
        (V1_1, &["1.1.0", "latest"], "1.1", [true, true, true, true]),
        (V1_1, &["1.2.0-alpha.1"], "1.2.0-alpha.1", [false, false, false, false]),
        (V1_2, &["1.2.0-alpha.3"], "1.2.0-alpha.3", [false, true, true, false]),
        (V1_2, &["1.0.0"], "1.2", [false, true, true, false]),
    ];
    let release = |served, labels: &[&str]| {
        Release::of(served, Vec::from_iter(labels.iter().map(|it| Deployment::labelled(Key::default(), it))).iter())
    };
    for (served, labels, name, expected) in rows {
        let (told, can) = (release(served, labels).to_string(), release(served, labels).capabilities());
        let found = [can.has_swap_race, can.rebuilds_without_old_volume, can.marks_volumes, can.rebuilds_shards];
        assert_eq!((told.as_str(), found, can.is_supported), (name, expected, true));
    }
    assert!(!release(V1_2, &["1.3.0-alpha.0"]).capabilities().is_supported);
    assert!(!release(V0_9, &["0.9.0"]).capabilities().is_supported);
}
