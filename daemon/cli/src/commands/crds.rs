//! `kbheal crds`

use serde_json::json;

use crate::output::Format;

pub fn crds(format: Format) -> anyhow::Result<()> {
    let crds = kbheal_k8s::crd::all();
    let yaml = crds.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n");
    format.print(&json!({"apiVersion": "v1", "kind": "List", "items": crds}), || {
        yaml.lines().map(str::to_owned).collect()
    })
}
