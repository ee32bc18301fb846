//! The request for the alerts that fire, as the flags describe it. The URL, the headers and the token appear in no message.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use regex::Regex;
use ureq::{
    Agent, RequestBuilder,
    http::{HeaderMap, HeaderName, HeaderValue, Uri, header::AUTHORIZATION},
    typestate::WithoutBody,
};

use super::outbound;

const MATCHER: &str = r#"^\s*([a-zA-Z_][a-zA-Z0-9_]*)\s*(=~|!~|!=|=)\s*(".*")\s*$"#;
const LARGEST_TOKEN: u64 = 64 << 10;

#[derive(Args)]
pub struct PrometheusArgs {
    /// The Prometheus whose alerts policies can read as pod.alerts and node.alerts
    #[arg(long, value_name = "URL", env = "KBHEAL_PROMETHEUS_URL", hide_env_values = true)]
    pub prometheus_url: Option<String>,
    /// Read only the alerts with this label, like cluster="prod". Repeat it for more labels
    #[arg(long, value_name = "MATCHER", value_parser = matcher)]
    prometheus_match: Vec<String>,
    /// Send this header to Prometheus, like "X-Scope-OrgID: prod". Repeat it, or give one on each line
    #[arg(long, value_name = "HEADER", env = "KBHEAL_PROMETHEUS_HEADERS", hide_env_values = true)]
    prometheus_header: Vec<String>,
    /// A file with a bearer token for Prometheus, which is read again for each request
    #[arg(long, value_name = "FILE")]
    prometheus_token_file: Option<PathBuf>,
}

pub struct Request {
    url: Uri,
    query: String,
    headers: HeaderMap,
    token_file: Option<PathBuf>,
}

impl Request {
    /// `None` without a URL.
    pub fn of(args: &PrometheusArgs) -> anyhow::Result<Option<Self>> {
        let lines = args.prometheus_header.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
        let numbered = |(line, number)| {
            header(line).with_context(|| format!("header {number} of --prometheus-header is not like \"Name: value\""))
        };
        let headers = lines.zip(1..).map(numbered).collect::<anyhow::Result<HeaderMap>>()?;
        let Some(url) = args.prometheus_url.as_deref().map(str::trim).filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let url = endpoint(url).context("--prometheus-url is not an http:// or https:// address")?;
        let token_file = args.prometheus_token_file.clone();
        let has_password = url.authority().is_some_and(|authority| authority.as_str().contains('@'));
        ensure!(
            token_file.is_none() || !(has_password || headers.contains_key(AUTHORIZATION)),
            "--prometheus-token-file cannot go with an Authorization header, or with a password in the URL"
        );
        // A query, unlike the list of alerts, is also served by Thanos, Mimir and VictoriaMetrics.
        let matchers: String = args.prometheus_match.iter().map(|matcher| format!(",{matcher}")).collect();
        let query = format!(
            r#"count by (alertname, namespace, pod, node, nodename, instance) (ALERTS{{alertstate="firing"{matchers}}})"#
        );
        Ok(Some(Self { url, query, headers, token_file }))
    }

    pub fn build(&self, agent: &Agent) -> Result<RequestBuilder<WithoutBody>, String> {
        let token = self.token_file.as_deref().map(bearer).transpose()?;
        let headers = self.headers.iter().chain(token.iter().map(|token| (&AUTHORIZATION, token)));
        let request = agent.get(&self.url).query("query", &self.query);
        Ok(headers.fold(request, |request, (name, value)| request.header(name, value)))
    }
}

/// Keeps the URL's own parameters.
fn endpoint(url: &str) -> Option<Uri> {
    let (base, parameters) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    outbound::address(base)?;
    outbound::address(&format!("{}/api/v1/query{parameters}", base.trim_end_matches('/')))
}

/// Written anew from its parts, so that it cannot change the rest of the query.
fn matcher(text: &str) -> anyhow::Result<String> {
    let fault = || anyhow!(r#"write one matcher, like cluster="prod", with =, !=, =~ or !~ and double quotes"#);
    let (_, [label, operator, quoted]) = Regex::new(MATCHER)?.captures(text).ok_or_else(fault)?.extract();
    let value: String = serde_json::from_str(quoted).map_err(|_| anyhow!("{}, and double each backslash", fault()))?;
    if operator.ends_with('~') {
        Regex::new(&value)?;
    }
    Ok(format!("{label}{operator}{}", serde_json::to_string(&value)?))
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, header_value(value.trim())?))
}

fn header_value(text: &str) -> Option<HeaderValue> {
    text.parse().ok().filter(|_| !text.is_empty() && text.is_ascii())
}

fn bearer(file: &Path) -> Result<HeaderValue, String> {
    let mut token = String::new();
    let read = File::open(file).and_then(|file| file.take(LARGEST_TOKEN).read_to_string(&mut token));
    read.map_err(|error| format!("the token's file cannot be read: {}", error.kind()))?;
    let value = header_value(token.trim()).and_then(|_| header_value(&format!("Bearer {}", token.trim())));
    value.ok_or_else(|| "the token's file does not hold one token".to_owned())
}

#[test]
fn the_path_goes_before_the_urls_own_parameters() {
    for (url, expected) in [
        ("http://a:9090", Some("http://a:9090/api/v1/query")),
        ("http://a/prom/?dedup=true&b=%2F", Some("http://a/prom/api/v1/query?dedup=true&b=%2F")),
        ("https://me:word@[::1]?b=c#top", Some("https://me:word@[::1]/api/v1/query?b=c")),
        ("http://", None),
        ("a:9090", None),
    ] {
        assert_eq!(endpoint(url).map(|url| url.to_string()).as_deref(), expected);
    }
}

#[test]
fn a_matcher_is_one_label_and_nothing_more() {
    assert_eq!(matcher(r#" env =~ "eu\\.\"(a|b)" "#).unwrap(), r#"env=~"eu\\.\"(a|b)""#);
    for text in ["", "a", "a=b", "a='b'", r#"a=="b""#, r#"{a="b"}"#, r#"a="b",c="d""#, r#"a=~"(""#, r#"a=~"\.""#] {
        assert!(matcher(text).is_err(), "{text}");
    }
}
