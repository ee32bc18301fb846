//! What people have decided with `kbheal copies release`, `kbheal copies accept` and `kbheal test-restore`.

use kbheal_model::{
    Key,
    account::{Order, Place},
    record::Event,
    restoration::{Asked, Tests},
    set_name,
    text::shortened,
};

use super::Bookkeeper;

impl Bookkeeper<'_> {
    pub(super) fn carry_out_orders(&mut self) {
        let taken = self.account.orders_taken;
        for order in self.spec.orders.iter().filter(|order| order.number > taken) {
            self.account.orders_taken = self.account.orders_taken.max(order.number);
            self.carry_out(order);
        }
    }

    /// An order whose subject is gone is dropped.
    fn carry_out(&mut self, Order { by, subject, number }: &Order) {
        if let Some(backup) = subject.strip_prefix(Tests::ORDER) {
            self.account.tests.get_or_insert_default().asked = Some(Asked { order: *number, backup: backup.into() });
            return;
        }
        let (snapshot, set) =
            (self.inputs.snapshot, Key::new(&self.spec.namespace, set_name(&self.spec.cluster, &self.spec.component)));
        let doubt =
            snapshot.doubt_about_names(snapshot.stored_account(&set).and_then(|it| it.created)).unwrap_or_default();
        let (account, by) = (&mut self.account, shortened(by, 200));
        if let Some(stale) = account.stale_primary.take_if(|stale| stale.subject() == *subject) {
            return self
                .record(Event::StalePrimaryEnded, format!("{by} has accepted that {}.{doubt}", stale.describe()));
        }
        if let Some(pin) = account.pin.as_mut().filter(|pin| pin.backups.iter().any(|it| it.uid == *subject)) {
            pin.is_over = true;
            return self
                .record(Event::ArchiveReleased, format!("{by} has given up the rows in the log archive.{doubt}"));
        }
        let mut copies = account.copies.iter_mut().filter(|copy| copy.leads_since.is_none() || copy.place != Place::Up);
        if let Some(copy) = copies.rfind(|copy| copy.volumes.iter().any(|volume| volume.uid == *subject)) {
            (copy.is_ahead, copy.is_given_up) = (false, copy.place != Place::Up);
            let message =
                format!("{by} has given up the rows that only {} of {} may hold.{doubt}", copy.names(), copy.instance);
            self.record(Event::VolumeReleased, message);
        }
    }
}
