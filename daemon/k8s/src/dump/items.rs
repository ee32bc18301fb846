//! Finds the objects in the output of `kubectl get`: a list, a stream of objects, or several of either.

use std::io::Read;

use kbheal_core::model::{Kind, KubeBlocks};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::HOW_TO_MAKE_ONE;
use crate::{
    catalog::Resource,
    split::{Fault, Fields, Sink, Splitter, first, key, skip_separators},
};

const CHUNK: u64 = 512 << 10;

pub(super) trait Collector {
    /// `text` starts with the object and may end anywhere. Returns the object's length.
    fn object(&mut self, kind: Kind, version: KubeBlocks, text: &str) -> Result<usize, Fault>;
    fn list(&mut self, fields: &Fields);
}

struct Items<'a, C> {
    collector: &'a mut C,
    /// Items straight from the API server have no kind, and their list may name it only after them.
    untyped: Vec<Box<RawValue>>,
}

/// JSON is read as a stream. YAML has to be held whole.
pub(super) fn read(mut input: impl Read, collector: &mut impl Collector) -> Result<(), String> {
    let (mut items, mut splitter) = (Items { collector, untyped: Vec::new() }, Splitter::new());
    let mut chunk = Vec::new();
    let mut read_into =
        |chunk: &mut Vec<u8>, most| input.by_ref().take(most).read_to_end(chunk).map_err(|error| error.to_string());
    read_into(&mut chunk, CHUNK)?;
    // Enough to see past a byte order mark and the zeros of UTF-16.
    if !matches!(chunk.iter().find(|byte| byte.is_ascii_graphic()), Some(b'{' | b'[')) {
        read_into(&mut chunk, u64::MAX)?;
        for document in yaml_documents(&chunk)? {
            let json = document.to_string();
            let whole = if document.is_object() || document.is_array() { &json } else { return Err(not_kubectls()) };
            // The lines of the JSON are not the file's.
            let mut splitter = Splitter::new();
            let fed = splitter.feed(whole.as_bytes(), &mut items).and_then(|()| splitter.feed(&[], &mut items));
            fed.map_err(|cause| cause.trim_end_matches(" (line 1)").to_owned())?;
        }
        return Ok(());
    }
    while !chunk.is_empty() {
        splitter.feed(&chunk, &mut items)?;
        chunk.clear();
        read_into(&mut chunk, CHUNK)?;
    }
    splitter.feed(&[], &mut items)
}

fn yaml_documents(bytes: &[u8]) -> Result<Vec<serde_json::Value>, String> {
    let text = kbheal_core::text::decode(bytes)?;
    // The default limits suit hand-written files, and a dump has millions of nodes. Aliases stay limited.
    let budget = serde_saphyr::budget! {
        max_nodes: text.len() + 20_000, max_events: usize::MAX, max_documents: usize::MAX, max_total_scalar_bytes: usize::MAX,
    };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        format!("not valid YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
    })
}

fn not_kubectls() -> String {
    format!("this is not the output of kubectl get. {HOW_TO_MAKE_ONE}")
}

/// An object's apiVersion and kind. They nearly always come first, which spares a pass over the rest.
fn type_of(text: &str) -> Result<(Option<String>, Option<String>), Fault> {
    let Some(mut rest) = text.strip_prefix('{') else {
        first::<IgnoredAny>(text)?;
        return Err(Fault::Refused(not_kubectls()));
    };
    let (mut api_version, mut kind) = (None, None);
    let mut scan = || {
        while (api_version.is_none() || kind.is_none()) && !skip_separators(rest).starts_with('}') {
            rest = skip_separators(rest);
            let (name, start) = key(rest)?;
            let (value, length) = first::<&RawValue>(&rest[start..])?;
            match name.as_str() {
                "apiVersion" => api_version = serde_json::from_str(value.get()).ok(),
                "kind" => kind = serde_json::from_str(value.get()).ok(),
                _ => {}
            }
            rest = &rest[start + length..];
        }
        Ok(())
    };
    // Parsed from its start, the object gives the error its right line.
    scan().or_else(|error: serde_json::Error| first::<IgnoredAny>(text).and(Err(error)))?;
    Ok((api_version, kind))
}

impl<C: Collector> Items<'_, C> {
    /// `None` if neither the object nor its list says what it is.
    fn take(&mut self, text: &str, list: &Fields) -> Result<Option<usize>, Fault> {
        let (api_version, kind) = type_of(text)?;
        let of_list =
            || Some(list.get::<&str>("kind")?.strip_suffix("List").filter(|kind| !kind.is_empty())?.to_owned());
        let Some((api_version, name)) = api_version.or_else(|| list.get("apiVersion")).zip(kind.or_else(of_list))
        else {
            return Ok(None);
        };
        // Other projects have a Cluster and a Backup too.
        let known = Kind::ALL.iter().copied().find(|kind| kind.name() == name).and_then(|kind| {
            let serves = |version: &KubeBlocks| Resource::of(kind, *version).api_version() == api_version;
            Some((kind, [KubeBlocks::V0_9, KubeBlocks::V1_0].into_iter().find(serves)?))
        });
        Ok(Some(match known {
            Some((kind, version)) => self.collector.object(kind, version, text)?,
            None => first::<IgnoredAny>(text)?.1,
        }))
    }
}

impl<C: Collector> Sink for Items<'_, C> {
    fn item(&mut self, text: &str, list: &Fields) -> Result<usize, Fault> {
        if let Some(length) = self.take(text, list)? {
            return Ok(length);
        }
        let (item, length) = first(text)?;
        self.untyped.push(item);
        Ok(length)
    }

    fn end(&mut self, fields: &Fields) -> Result<(), Fault> {
        let untyped = || Fault::Refused(format!("an object has no kind or no apiVersion. {HOW_TO_MAKE_ONE}"));
        if !fields.is_list {
            return self.take(&fields.to_json(), &Fields::default())?.map(drop).ok_or_else(untyped);
        }
        self.collector.list(fields);
        let mut waiting = std::mem::take(&mut self.untyped).into_iter();
        waiting.try_for_each(|item| self.take(item.get(), fields)?.map(drop).ok_or_else(untyped))
    }
}
