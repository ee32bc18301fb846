//! Headless Chromium, driven through WebDriver.

use std::{path::PathBuf, process::Command};

use kbheal_testbed::*;
use serde_json::{Value, json};

pub struct Browser {
    session: String,
    agent: ureq::Agent,
    _driver: Daemon,
}

fn program(names: &[&str]) -> PathBuf {
    let fix = "run tests/run, or install Chromium and its driver (on Debian: apt-get install chromium chromium-driver)";
    names.iter().copied().find_map(find_on_path).unwrap_or_else(|| panic!("{} is not on PATH: {fix}", names[0]))
}

impl Browser {
    pub async fn start(bed: &Bed) -> Self {
        let driver = bed.daemon(program(&["chromedriver"])).arg("--port=0").start();
        let port = eventually("chromedriver listens", secs(60), async || {
            driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.parse::<u16>().ok()
        })
        .await;
        let mut args: Vec<String> =
            "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
             --disable-component-update --disable-sync --window-size=1280,500"
                .split_whitespace()
                .map(str::to_owned)
                .collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned());
        args.push(format!("--user-data-dir={}", bed.dir().join("chromium").display()));
        if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
            args.push("--no-sandbox".to_owned());
        }
        let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(secs(120))).build().into();
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), agent, _driver: driver };
        let options = json!({"binary": program(&["chromium", "chromium-browser", "google-chrome"]), "args": args});
        let opened = browser.call("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}})).await;
        browser.session += &format!("/{}", opened.expect("Chromium starts").text("/sessionId"));
        browser
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).await.expect("the page opens");
    }

    /// Tries again while the page is reloading.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        eventually(expression, secs(30), async || self.call("/execute/sync", script.clone()).await).await
    }

    /// Never reloads the page itself.
    pub async fn wait_for_text(&self, selector: &str, wanted: &str) -> String {
        eventually(&format!("{selector} says {wanted:?}"), secs(90), async || {
            let text = self.evaluate(&format!("document.querySelector('{selector}')?.innerText ?? ''")).await;
            if text.text("").contains(wanted) { Ok(text.text("").to_owned()) } else { Err(text) }
        })
        .await
    }

    /// The webhook's receiver runs on this thread, so it must not block.
    async fn call(&self, path: &str, body: Value) -> Result<Value, String> {
        let request = self.agent.post(format!("{}{path}", self.session)).content_type("application/json");
        let answer = tokio::task::spawn_blocking(move || request.send(body.to_string())?.body_mut().read_to_string());
        let text = answer.await.expect("the call ends").map_err(|error| error.to_string())?;
        Ok(serde_json::from_str::<Value>(&text).map_err(|error| error.to_string())?["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
    }
}
