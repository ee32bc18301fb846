//! The accounts of copies. What has been observed counts at once, even while it cannot be stored.

use std::sync::LazyLock;

use super::Snapshot;
use crate::{
    Key, Text,
    account::{Account, CopyAccount},
};

impl Snapshot {
    /// Empty if nothing is known.
    pub fn account(&self, set: &Key) -> &Account {
        static NONE: LazyLock<Account> = LazyLock::new(Account::default);
        self.drafted_account(set).or_else(|| Some(&self.stored_account(set)?.status)).unwrap_or(&NONE)
    }

    /// Each with its namespace, in no order.
    pub fn accounts(&self) -> impl Iterator<Item = (&Text, &Account)> {
        let is_current = |stored: &&CopyAccount| self.drafts.is_empty() || !self.drafts.contains_key(&stored.set());
        let stored = self.unordered().filter(is_current).map(|stored| (&stored.spec.namespace, &stored.status));
        stored.chain(self.drafts.iter().map(|(set, draft)| (&set.namespace, draft)))
    }

    pub fn stored_account(&self, set: &Key) -> Option<&CopyAccount> {
        self.find(&CopyAccount::key_for(set))
    }

    pub fn drafted_account(&self, set: &Key) -> Option<&Account> {
        self.drafts.get(set)
    }

    pub fn sets_with_drafts(&self) -> impl Iterator<Item = &Key> {
        self.drafts.keys()
    }

    /// `None` leaves what is stored.
    pub fn draft_account(&mut self, set: &Key, account: Option<Account>) {
        match account {
            Some(account) => drop(self.drafts.insert(set.clone(), account)),
            None if self.drafts.remove(set).is_some() && self.drafts.is_empty() => self.drafts.shrink_to_fit(),
            None => {}
        }
    }

    pub fn forget_drafted_accounts(&mut self) {
        self.drafts = Default::default();
    }
}
