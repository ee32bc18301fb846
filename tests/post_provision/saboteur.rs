//! Kills the daemon at planned writes, which the proxy stalls until then.

use std::sync::{Arc, Mutex};

use kbheal_testbed::*;

pub struct Saboteur {
    pub daemon: Replica,
    pub kills: usize,
    rules: [Rule; 2],
    pending: Arc<Mutex<Vec<(String, Fault)>>>,
}

#[derive(Debug)]
pub struct Tally {
    pub kills: usize,
    /// The planned kills whose writes have yet to come.
    pub pending: Vec<(String, Fault)>,
}

impl Saboteur {
    /// `name_of` gives a write the name by which a plan knows it.
    pub fn new(
        daemon: Replica,
        proxy: &Proxy,
        name_of: impl FnMut(&ProxiedRequest) -> Option<String> + Send + 'static,
    ) -> Self {
        let pending = Arc::<Mutex<Vec<(String, Fault)>>>::default();
        let name_of = Arc::new(Mutex::new(name_of));
        let rule = |fault| {
            let (pending, name_of) = (pending.clone(), name_of.clone());
            let is_due = move |request: &ProxiedRequest| {
                let Some(write) = name_of.lock().expect("no panic")(request) else { return false };
                let (kill, mut pending) = ((write, fault), pending.lock().expect("no panic"));
                pending.iter().position(|it| *it == kill).map(|place| pending.remove(place)).is_some()
            };
            proxy.inject(Match::write("").when(is_due), fault)
        };
        Self { daemon, kills: 0, rules: [Fault::StallBefore, Fault::StallAfter].map(rule), pending }
    }

    pub fn plan(&self, kills: impl IntoIterator<Item = (String, Fault)>) {
        self.pending.lock().expect("no panic").extend(kills);
    }

    pub async fn until(&mut self, what: &str, mut is_done: impl AsyncFnMut(&Tally) -> bool) {
        let probe = async |kills| {
            let tally = Tally { kills, pending: self.pending.lock().expect("no panic").clone() };
            if is_done(&tally).await { Ok(()) } else { Err(tally) }
        };
        self.daemon.restart_at_each(&self.rules, &mut self.kills, what, probe).await;
    }

    /// Returns once every one of these kills has happened.
    pub async fn strike(&mut self, plan: &[(&str, &[Fault])], cause: impl Future<Output = ()>) {
        let kills: Vec<_> =
            plan.iter().flat_map(|(write, faults)| faults.iter().map(|fault| (write.to_string(), *fault))).collect();
        let total = self.kills + kills.len();
        self.plan(kills);
        cause.await;
        self.until("each planned kill has happened", async |it| it.kills == total).await;
    }
}
