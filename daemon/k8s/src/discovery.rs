//! Tells the KubeBlocks versions apart by what the API server serves.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kbheal_model::{Kind, KubeBlocks};

use crate::{Api, Error, Result, catalog::Resource, error::Tolerate};

const SUPPORTED: &str = "kbheal supports KubeBlocks 0.9, 1.0, 1.1 and 1.2";

struct Served<'a> {
    api: &'a Api,
    plurals: BTreeMap<String, Vec<String>>,
}

impl<'a> Served<'a> {
    fn by(api: &'a Api) -> Self {
        Self { api, plurals: BTreeMap::new() }
    }

    async fn has(&mut self, resource: Resource) -> Result<bool> {
        let root = resource.root();
        if !self.plurals.contains_key(&root) {
            let list = self.api.fetch_path::<APIResourceList>(&root).await.tolerate(404)?.unwrap_or_default();
            self.plurals.insert(root.clone(), list.resources.into_iter().map(|served| served.name).collect());
        }
        Ok(self.plurals[&root].iter().any(|plural| plural == resource.plural))
    }
}

pub async fn kubeblocks(api: &Api) -> Result<KubeBlocks> {
    let mut served = Served::by(api);
    let has_old_clusters = served.has(Resource::of(Kind::Cluster, KubeBlocks::V0_9)).await?;
    // An upgrade leaves the 0.9 CRDs in place, so the newer group is asked for first.
    let version = if served.has(Resource::of(Kind::OpsRequest, KubeBlocks::V1_0)).await? {
        let instances = Resource { plural: "instances", ..Resource::of(Kind::InstanceSet, KubeBlocks::V1_1) };
        match served.has(instances).await? {
            _ if !has_old_clusters => KubeBlocks::V1_2,
            true => KubeBlocks::V1_1,
            false => KubeBlocks::V1_0,
        }
    } else if has_old_clusters || served.has(Resource::of(Kind::Cluster, KubeBlocks::V1_0)).await? {
        KubeBlocks::V0_9
    } else {
        return Err(Error::Setup(format!(
            "KubeBlocks is not installed at {}. Install it or choose another --context; {SUPPORTED}",
            api.server
        )));
    };
    for kind in Kind::needed_for(version).filter(|kind| !kind.is_kbheals() && !kind.is_optional()) {
        let resource = Resource::of(kind, version);
        if !served.has(resource).await? {
            return Err(Error::Setup(format!(
                "the cluster does not serve {} in {}, so its KubeBlocks is too old or incomplete; {SUPPORTED}",
                resource.plural,
                resource.api_version()
            )));
        }
    }
    Ok(version)
}

/// Those of these kinds that the cluster serves.
pub async fn served(api: &Api, kinds: impl Iterator<Item = Kind>) -> Result<Vec<Kind>> {
    let (mut served, mut found) = (Served::by(api), Vec::new());
    for kind in kinds {
        let is_served = served.has(api.resource(kind)).await;
        found.extend(is_served.map_err(|error| api.unusable("see which kinds are served", error))?.then_some(kind));
    }
    Ok(found)
}

pub async fn has_crds(api: &Api) -> Result<bool> {
    let own = || Kind::ALL.iter().copied().filter(|kind| kind.is_kbheals());
    Ok(served(api, own()).await?.len() == own().count())
}

pub async fn require_crds(api: &Api) -> Result<()> {
    let lacking = || Error::Setup("kbheal's CRDs are not installed. Run: kbheal crds | kubectl apply -f -".to_owned());
    has_crds(api).await?.then_some(()).ok_or_else(lacking)
}

/// Cluster Autoscaler leaves no mark on the nodes that it needs, but it reports in this ConfigMap.
pub async fn has_cluster_autoscaler(api: &Api) -> bool {
    let status = kbheal_model::Key::new("kube-system", "cluster-autoscaler-status");
    api.fetch::<serde::de::IgnoredAny>(crate::catalog::CONFIG_MAPS, &status).await.is_ok()
}
