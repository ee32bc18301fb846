//! Finds the Incident that a person has named.

use anyhow::bail;
use kbheal_k8s::{Api, own};
use kbheal_model::incident::Incident;

use crate::args::ClusterArgs;

/// By its own name, or by that of its instance while it is unsettled. The flags that come with it are for its namespace.
pub async fn named(api: &Api, cluster: &ClusterArgs, name: &str) -> anyhow::Result<(ClusterArgs, Incident)> {
    let (cluster, key) = cluster.locate(name, api)?;
    if let Some(incident) = own::get::<Incident>(api, &key).await? {
        return Ok((cluster, incident));
    }
    let mut near = own::list::<Incident>(api, Some(&key.namespace)).await?;
    near.retain(Incident::is_unsettled);
    if let Some(incident) = near.iter().filter(|it| it.spec.instance == key.name).max_by_key(|it| it.is_open()) {
        return Ok((cluster, incident.clone()));
    }
    let elsewhere = own::list::<Incident>(api, None).await.unwrap_or_default();
    if let Some(meant) =
        elsewhere.iter().find(|it| it.is_unsettled() && [&it.key.name, &it.spec.instance].contains(&&key.name))
    {
        bail!("there is no incident {key}: did you mean `{}`?", meant.key);
    }
    let advice = kbheal_policy::advice(&key.name, "", &Vec::from_iter(near.iter().map(|it| it.key.name.as_str())));
    bail!("there is no incident {key}. Of the open ones, {advice}")
}
