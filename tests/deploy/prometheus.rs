//! A real Prometheus, with the alert rules loaded.

use std::fs;

use kbheal_testbed::*;
use serde_json::{Value, json};

pub struct Prometheus {
    _process: Daemon,
    port: Port,
}

impl Prometheus {
    /// Scrapes these loopback ports, under the labels that the ServiceMonitor leads to.
    pub fn start(bed: &Bed, targets: &[&Port]) -> Self {
        Self::with_rules(bed, targets, &repository_file("deploy/monitoring/alerts.yaml"))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port.number)
    }

    pub fn with_rules(bed: &Bed, targets: &[&Port], rules: &std::path::Path) -> Self {
        let targets = Vec::from_iter(targets.iter().map(|port| format!("127.0.0.1:{}", port.number)));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [
                {"job_name": "kbheal", "static_configs": [{"targets": targets, "labels": {"namespace": "kbheal"}}]},
            ],
        });
        let (file, port) = (bed.dir().join("prometheus.json"), Port::reserve().expect("a free port"));
        fs::write(&file, config.to_string()).expect("the configuration is written");
        let flags = [
            format!("--config.file={}", file.display()),
            format!("--storage.tsdb.path={}", bed.dir().join("prometheus").display()),
            format!("--web.listen-address=127.0.0.1:{}", port.number),
        ];
        Self { _process: bed.daemon(Program::Prometheus.path()).args(flags).start(), port }
    }

    /// The `data` of an answer from `/api/v1/`.
    pub async fn get(&self, path: &str) -> Value {
        let body = eventually(&format!("Prometheus answers {path}"), secs(60), async || {
            let answer = http_get(self.port.number, &format!("/api/v1/{path}")).await;
            answer.filter(|(code, _)| *code != 503).map(|(_, body)| body)
        })
        .await;
        let mut answer: Value = serde_json::from_str(&body).unwrap_or_else(|error| panic!("{error}: {body}"));
        assert_eq!(answer["status"], "success", "{path}: {answer}");
        answer["data"].take()
    }

    /// The value of each series, without the NaNs that Grafana draws as nothing.
    pub async fn query(&self, expression: &str) -> Vec<f64> {
        let data = self.get(&format!("query?query={}", escaped(expression))).await;
        let values = data.items("/result").iter().filter_map(|series| series.text("/value/1").parse::<f64>().ok());
        values.filter(|value| !value.is_nan()).collect()
    }

    pub async fn wait_for(&self, expression: &str) -> Vec<f64> {
        let data = async || Some(self.query(expression).await).filter(|values| !values.is_empty());
        eventually(&format!("{expression} returns data"), secs(60), data).await
    }
}

pub fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
