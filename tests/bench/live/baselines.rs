//! What the same work costs with nothing of kbheal's in it.

use std::{fmt::Debug, hash::Hash};

use futures::{AsyncReadExt, FutureExt, StreamExt, future::try_join_all};
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod};
use kbheal_testbed::{Bed, Kind, Version};
use kube::{
    Api, Client, Config, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    config::Kubeconfig,
    runtime::{reflector, reflector::store::Writer, watcher},
};
use serde::de::DeserializeOwned;

use super::load::KINDS;
use crate::meter::peak_mib;

pub async fn client(bed: &Bed) -> anyhow::Result<Client> {
    let kubeconfig = Kubeconfig::read_from(bed.kubeconfig())?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
    config.proxy_url = None;
    Ok(config.try_into()?)
}

pub fn resource(kind: Kind) -> ApiResource {
    let api_version = kind.api_version(Version::V1_0);
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &format!("{kind:?}")))
}

/// Every kind at once, each in one answer that is thrown away. Returns the number of bytes.
pub async fn raw_list(client: &Client) -> anyhow::Result<usize> {
    let list = async |kind: Kind| {
        let request = axum::http::Request::get(DynamicObject::url_path(&resource(kind), None)).body(Vec::new())?;
        let (mut body, mut buffer, mut bytes) = (Box::pin(client.request_stream(request).await?), vec![0; 1 << 16], 0);
        loop {
            match body.read(&mut buffer).await? {
                0 => return anyhow::Ok(bytes),
                read => bytes += read,
            }
        }
    };
    Ok(try_join_all(KINDS.map(list)).await?.into_iter().sum())
}

/// Prints its peak memory once every store is full.
pub async fn reflect() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let stores = KINDS.map(|kind| match kind {
        Kind::Node => fill(Api::<Node>::all(client.clone()), ()).boxed(),
        Kind::Pod => fill(Api::<Pod>::all(client.clone()), ()).boxed(),
        Kind::PersistentVolume => fill(Api::<PersistentVolume>::all(client.clone()), ()).boxed(),
        Kind::PersistentVolumeClaim => fill(Api::<PersistentVolumeClaim>::all(client.clone()), ()).boxed(),
        _ => fill(Api::<DynamicObject>::all_with(client.clone(), &resource(kind)), resource(kind)).boxed(),
    });
    try_join_all(stores).await?;
    println!("{}", peak_mib(std::process::id()));
    std::process::exit(0)
}

async fn fill<K>(api: Api<K>, kind: K::DynamicType) -> anyhow::Result<()>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    K::DynamicType: Eq + Hash + Clone + Send + Sync,
{
    let writer = Writer::new(kind);
    let store = writer.as_reader();
    tokio::spawn(reflector(writer, watcher(api, watcher::Config::default())).for_each(async |_| {}));
    Ok(store.wait_until_ready().await?)
}
