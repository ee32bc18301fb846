//! Kills the daemon at planned writes, which the proxy stalls until then.

use std::sync::{Arc, Mutex};

use kbheal_testbed::*;

pub struct Saboteur {
    pub daemon: Replica,
    pub kills: usize,
    rules: [Rule; 2],
    pending: Arc<Mutex<Vec<(String, Fault)>>>,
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

    /// The planned kills whose writes have yet to come.
    pub fn pending(&self) -> Vec<(String, Fault)> {
        self.pending.lock().expect("no panic").clone()
    }

    /// Restarts the daemon whenever a write is stalled. Each restart renews the patience, since a busy machine takes
    /// long over many of them.
    pub async fn until(&mut self, what: &str, mut is_done: impl AsyncFnMut(&Self) -> bool) {
        loop {
            let hits = eventually(what, secs(400), async || {
                let is_done = is_done(self).await;
                let hits = self.rules.iter().map(Rule::hits).sum();
                if is_done || hits > self.kills { Ok(hits) } else { Err(self.pending()) }
            })
            .await;
            if hits == self.kills {
                return;
            }
            self.kills = hits;
            self.daemon.restart().await;
        }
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
