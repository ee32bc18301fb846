//! Stock policies, with the small changes that a scenario needs.

use kbheal_testbed::{ENGINE, stock_policy};

pub struct Policy(pub String);

impl Policy {
    pub fn stock(name: &str) -> Self {
        Self(stock_policy(name))
    }

    pub fn node_gone() -> Self {
        Self::stock("node-gone")
    }

    /// The stock policies for damaged files, aimed at the testbed's engine, with the messages of MySQL and PostgreSQL.
    pub fn corruption() -> Self {
        let stock = Self::stock("data-corruption").replace("componentDefs: [", &format!("componentDefs: [{ENGINE}, "));
        let by_log = Vec::from_iter(stock.0.split("---\n").filter(|policy| policy.contains("logShows: Damage")));
        let logs =
            "logs: {damage: [Database page corruption, valid checkpoint record], lookAlikes: [unknown variable]}";
        let recipe = Self::recipe(&format!("from: [{{source: LatestFullBackup}}], {logs}"));
        Self(format!("{}---\n{}", by_log.join("---\n"), recipe.0))
    }

    /// For stories that share a bed, so that none waits longer than it must or takes another's losses for an outage.
    pub fn roomy_limits() -> Self {
        Self::stock("limits").replace("maxConcurrent: Auto", "maxConcurrent: 10").replace("Down: 20%", "Down: 100%")
    }

    /// A recipe for the testbed's engine, with these fields.
    pub fn recipe(fields: &str) -> Self {
        let head = format!("apiVersion: kbheal.io/v1alpha1\nkind: EngineRecipe\nmetadata: {{name: {ENGINE}}}");
        Self(format!("{head}\nspec: {{componentDefs: [{ENGINE}], {fields}}}\n"))
    }

    pub fn delegation(spec: &str) -> Self {
        Self(format!(
            "{{apiVersion: kbheal.io/v1alpha1, kind: Delegation, metadata: {{name: teams}}, spec: {{{spec}}}}}"
        ))
    }

    /// Fails if the stock text has moved on, so that no scenario runs on a policy that it did not mean.
    #[track_caller]
    pub fn replace(self, old: &str, new: &str) -> Self {
        assert!(self.0.contains(old), "the policy has no {old:?}:\n{}", self.0);
        Self(self.0.replace(old, new))
    }

    pub fn with(self, field: &str) -> Self {
        self.replace("\nspec:\n", &format!("\nspec:\n  {field}\n"))
    }

    pub fn with_rebuild(self, field: &str) -> Self {
        self.replace("\n  rebuild:\n", &format!("\n  rebuild:\n    {field}\n"))
    }

    pub fn sources(self, sources: &str) -> Self {
        self.replace("from: [Recommended]", &format!("from: [{sources}]"))
    }

    pub fn without_backoff(self) -> Self {
        self.with("retry: {backoff: 1s}")
    }

    pub fn only_for(self, cluster: &str) -> Self {
        self.replace("\n  name: ", &format!("\n  name: {cluster}-"))
            .replace("\n  when: ", &format!("\n  when: cluster.name == \"{cluster}\" && "))
    }
}
