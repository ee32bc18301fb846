//! Writes the Directives of the commands that take cluster-wide rights.

use anyhow::Context as _;
use kbheal_k8s::{
    Api, live,
    own::{self, Part},
    rights,
};
use kbheal_model::{Key, Kind, Node, Object, Stored, directive::Directive, snapshot::Snapshot};

/// The user's name, for an order that only the platform can give.
pub async fn author(api: &Api) -> anyhow::Result<String> {
    anyhow::ensure!(
        rights::may_direct(api).await?,
        "only the platform can order this, because it takes the right to write directives.kbheal.io"
    );
    Ok(rights::user_name(api).await?)
}

/// `None` if there is no such Node.
pub async fn find_node(api: &Api, name: &str) -> anyhow::Result<Option<Node>> {
    let mut snapshot = Snapshot::default();
    live::reread(api, &mut snapshot, Kind::Node, &Key::global(name)).await?;
    Ok(snapshot.get("", name).cloned())
}

/// Shows that a write to an Incident comes from the platform. Nothing is left of the backing unless that write is made.
pub async fn backed_by(
    api: &Api,
    backing: Option<Directive>,
    write: impl Future<Output = kbheal_k8s::Result<Option<Object>>>,
) -> anyhow::Result<Option<Object>> {
    let Some(backing) = backing else { return Ok(write.await?) };
    let stored = own::store(api, &backing, Part::Spec).await.with_context(|| needed_right(&backing))?;
    let written = write.await;
    let is_unmade = written.as_ref().map_or_else(kbheal_k8s::Error::is_refusal, Option::is_none);
    if let Some(Directive { key, uid, .. }) = stored.as_ref().and_then(Directive::from_object).filter(|_| is_unmade) {
        // It backs nothing, so the daemon would delete it in the end.
        let _ = own::delete(api, Kind::Directive, key, uid).await;
    }
    Ok(written?)
}

/// One that has ended may still be there if no daemon runs.
pub async fn replace(api: &Api, new: &Directive) -> anyhow::Result<()> {
    let write = async {
        if let Some(old) = own::get::<Directive>(api, &new.key).await? {
            own::delete(api, Kind::Directive, &old.key, &old.uid).await?;
        }
        own::store(api, new, Part::Spec).await
    };
    write.await.map(drop).with_context(|| needed_right(new))
}

/// Writes over one that is there, so that what it orders holds without a gap.
pub async fn renew(api: &Api, new: &Directive) -> anyhow::Result<()> {
    let renewed = |old: Option<Directive>| {
        anyhow::Ok(Some(Directive { resource_version: old.and_then(|old| old.resource_version), ..new.clone() }))
    };
    own::update(api, &new.key, renewed).await.map(drop).with_context(|| needed_right(new))
}

/// The daemon records it, and then deletes the object.
pub async fn undo(api: &Api, standing: &Directive, by: &str) -> anyhow::Result<()> {
    let undone = |mut directive: Option<Directive>| {
        directive.iter_mut().for_each(|directive| directive.spec.undone_by = Some(by.to_owned()));
        anyhow::Ok(directive)
    };
    own::update(api, &standing.key, undone).await.map(drop).with_context(|| needed_right(standing))
}

fn needed_right(directive: &Directive) -> String {
    format!("{}: this takes the right to write directives.kbheal.io", directive.key)
}
