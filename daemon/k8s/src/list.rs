//! Lists objects, page by page, decoding them as they arrive.

use std::time::Duration;

use futures::AsyncBufReadExt;
use http::Method;
use kbheal_core::model::{Kind, Object};
use serde::Deserialize;

use crate::{
    Api, Error, Result,
    api::{Selection, request, within},
    catalog::with_query,
    decode,
    split::{Fault, Fields, Sink, Splitter},
};

const PAGE_DEADLINE: Duration = Duration::from_secs(30);
/// kubectl's. It bounds what the API server holds for one answer.
const PAGE_SIZE: &str = "500";

/// Where a page has ended.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PageMeta {
    pub resource_version: String,
    /// Empty before the first page and after the last.
    pub r#continue: String,
}

struct Page<F> {
    take: F,
    /// Set once the page has ended.
    metadata: Option<PageMeta>,
}

impl<F: FnMut(&str) -> std::result::Result<usize, Fault>> Sink for Page<F> {
    fn item(&mut self, text: &str, _: &Fields) -> std::result::Result<usize, Fault> {
        (self.take)(text)
    }

    fn end(&mut self, fields: &Fields) -> std::result::Result<(), Fault> {
        self.metadata = fields.get("metadata").filter(|_| fields.is_list);
        Ok(())
    }
}

impl Api {
    /// All pages or none: half a list must never pass for the whole.
    pub(crate) async fn list(&self, kind: Kind, selection: Selection<'_>) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        self.list_each(kind, selection, decode_into(kind, &mut objects)).await.map(|()| objects)
    }

    /// `take` is given text that starts with an item, and returns the item's length.
    pub(crate) async fn list_each(
        &self,
        kind: Kind,
        selection: Selection<'_>,
        mut take: impl FnMut(&str) -> std::result::Result<usize, Fault>,
    ) -> Result<()> {
        let mut position = PageMeta::default();
        loop {
            position = self.page(kind, selection, &position, &mut take).await?;
            if position.r#continue.is_empty() {
                return Ok(());
            }
        }
    }

    pub(crate) async fn page(
        &self,
        kind: Kind,
        selection: Selection<'_>,
        after: &PageMeta,
        take: impl FnMut(&str) -> std::result::Result<usize, Fault>,
    ) -> Result<PageMeta> {
        let query = [
            ("labelSelector", selection.labels),
            ("fieldSelector", selection.fields),
            ("limit", PAGE_SIZE),
            ("continue", &after.r#continue),
            ("resourceVersion", if selection.cached && after.r#continue.is_empty() { "0" } else { "" }),
        ];
        let path = with_query(&self.resource(kind).collection(selection.namespace), &query);
        let mut page = Page { take, metadata: None };
        within(PAGE_DEADLINE, self.read_page(&path, &mut page)).await?;
        page.metadata.ok_or_else(|| garbled("it is not a list".to_owned()))
    }

    async fn read_page(&self, path: &str, page: &mut impl Sink) -> Result<()> {
        let mut body = Box::pin(self.client.request_stream(request(Method::GET, path, None)?).await?);
        let mut splitter = Splitter::new();
        loop {
            let bytes = body.fill_buf().await.map_err(|error| Error::NoAnswer(error.to_string()))?;
            splitter.feed(bytes, page).map_err(garbled)?;
            match bytes.len() {
                0 => return Ok(()),
                length => body.consume_unpin(length),
            }
        }
    }
}

pub(crate) fn decode_into(
    kind: Kind,
    objects: &mut Vec<Object>,
) -> impl FnMut(&str) -> std::result::Result<usize, Fault> {
    move |text| {
        let decoded = decode::leading(kind, text)?;
        objects.push(decoded.object);
        Ok(decoded.length)
    }
}

fn garbled(cause: String) -> Error {
    Error::Garbled(serde::de::Error::custom(cause))
}
