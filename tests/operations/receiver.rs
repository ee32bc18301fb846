//! A webhook's other end.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{StatusCode, header},
};
use kbheal_testbed::*;
use serde_json::Value;

pub const TOKEN: &str = "T0KEN-IN-THE-PATH";

pub struct Receiver {
    pub url: String,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    /// `status` gives the answer to each post by its number, from 0. With none it never answers. A 429 asks
    /// for an hour's pause.
    pub async fn start(status: fn(usize) -> Option<StatusCode>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}/{TOKEN}", listener.local_addr().expect("an address"));
        let posts = Arc::new(Mutex::new(Vec::new()));
        let seen = posts.clone();
        let receive = async move |body: String| {
            let number = seen.lock().map_or(0, |mut posts| {
                posts.push(serde_json::from_str(&body).unwrap_or_default());
                posts.len() - 1
            });
            match status(number) {
                Some(status) => {
                    let pause = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "3600")]);
                    (status, pause, "")
                }
                None => std::future::pending().await,
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Self { url, posts }
    }

    pub async fn wait_for(&self, count: usize) -> Vec<Value> {
        self.wait_for_some(count, |_| true).await
    }

    pub async fn wait_for_some(&self, count: usize, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        let wanted = || Some(Vec::from_iter(self.posts.lock().ok()?.iter().filter(|post| is_wanted(post)).cloned()));
        let enough = async || wanted().filter(|posts| posts.len() >= count);
        eventually(&format!("the webhook has had {count} posts"), secs(120), enough).await
    }
}
