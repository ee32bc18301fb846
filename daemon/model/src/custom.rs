//! The envelope of kbheal's own objects.

use crate::{Key, Text, time::Time};

/// An object of one of kbheal's own kinds. People write the spec, and the daemon the status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Custom<Spec, Status> {
    pub key: Key,
    pub uid: Text,
    /// `None` until it has been stored.
    pub resource_version: Option<Text>,
    /// By the API server's word, which nobody can forge.
    pub created: Option<Time>,
    pub spec: Spec,
    pub status: Status,
}

impl<Spec, Status> Custom<Spec, Status> {
    /// A write to a status subresource leaves the generation as it is, so only the version tells.
    pub(crate) fn predates(&self, other: &Self) -> bool {
        let number = |object: &Self| object.resource_version.as_ref()?.parse::<u64>().ok();
        self.uid == other.uid && number(self).zip(number(other)).is_some_and(|(own, other)| own < other)
    }
}
