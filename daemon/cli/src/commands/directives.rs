//! Writes the Directives of the commands that take cluster-wide rights.

use anyhow::Context as _;
use kbheal_engine::Context;
use kbheal_k8s::{
    Api,
    own::{self, Part},
    writes::Writer,
};
use kbheal_model::{Kind, Node, directive::Directive};

pub fn node_named<'a>(context: &'a Context, name: &str) -> anyhow::Result<&'a Node> {
    let known = || context.snapshot.all::<Node>().map(|node| node.key.name.as_str());
    context.snapshot.get("", name).with_context(|| crate::wording::unknown("node", name, known()))
}

/// One that has ended may still be there if no daemon runs.
pub async fn replace(api: &Api, context: &mut Context, new: &Directive) -> anyhow::Result<()> {
    let write = async {
        if let Some(old) = own::get::<Directive>(api, &new.key).await? {
            Writer { api, snapshot: &mut context.snapshot }.delete(Kind::Directive, &old.key, &old.uid).await?;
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
