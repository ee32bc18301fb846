//! What each waiver has excused in a drill.

use kbheal_engine::report::Forecast;
use kbheal_model::time::Time;
use kbheal_policy::Waiver;
use serde::Serialize;

use crate::output::count;

#[derive(Serialize)]
pub struct Waived {
    #[serde(flatten)]
    waiver: Waiver,
    expired: bool,
    /// Those that it covers and that would not come back.
    pub instances: Vec<String>,
}

impl Waived {
    pub fn by(waiver: &Waiver, forecasts: &[Forecast], now: Time) -> Self {
        let covered = forecasts.iter().filter(|it| it.outcome.is_unhealable() && waiver.covers(&it.instance));
        let instances = covered.map(|forecast| forecast.instance.to_string()).collect();
        Self { waiver: waiver.clone(), expired: waiver.has_expired(now), instances }
    }

    pub fn describe(&self) -> String {
        let (waiver, instances) = (&self.waiver, count(self.instances.len(), "instance", "instances"));
        match self.expired {
            _ if self.instances.is_empty() => format!("The waiver for {waiver} excuses nothing, and can be removed."),
            true => format!("The waiver for {waiver} has expired, and no longer excuses {instances}."),
            false => format!("The waiver for {waiver} excuses {instances}: {}", waiver.reason.trim()),
        }
    }
}
