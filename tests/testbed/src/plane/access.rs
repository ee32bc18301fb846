//! Who may talk to the API server, and the record of what they asked.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Extent, Plane, routed};
use crate::Object;

/// The user name under which RBAC knows a ServiceAccount.
pub fn service_account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// One request, as the API server's audit log has it.
#[derive(Clone, Debug)]
pub struct AuditedRequest {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// As RBAC names it, such as `pods` or `pods/log`; empty for discovery.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
}

impl AuditedRequest {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun")
    }

    fn from_event(event: &Value) -> Self {
        let resource = format!("{}/{}", event.text("/objectRef/resource"), event.text("/objectRef/subresource"));
        Self {
            verb: event.text("/verb").into(),
            resource: resource.trim_end_matches('/').into(),
            name: event.text("/objectRef/name").into(),
            uri: event.text("/requestURI").into(),
            code: event.number("/responseStatus/code") as u16,
        }
    }
}

impl Plane {
    pub(super) fn write_credentials(&self) -> Result<()> {
        let more: &[_] = if self.extent == Extent::Routed { &routed::SERVER_NAMES } else { &[] };
        let server = self.authority.issue_for("kube-apiserver", more)?;
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "None", "users": ["testbed", "system:apiserver"]}, {"level": "Metadata"}]});
        let (own, admin) = (self.token("testbed"), self.token("admin"));
        let tokens = format!("{own},testbed,1,system:masters\n{admin},admin,2,system:masters\n");
        for (file, content) in [
            ("ca.crt", self.authority.pem()),
            ("server.crt", server.certificate.pem()),
            ("server.key", server.key.serialize_pem()),
            ("tokens.csv", tokens),
            ("audit-policy.json", policy.to_string()),
        ] {
            fs::write(self.file(file), content)?;
        }
        for user in ["testbed", "admin"] {
            self.write_kubeconfig(user, json!({"token": self.token(user)}))?;
        }
        Ok(())
    }

    pub(super) fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.secret)
    }

    /// `admin` and `testbed` may do anything; any other user only what RBAC grants.
    pub fn kubeconfig(&self, user: &str) -> Result<PathBuf> {
        let path = self.user_file(user, "kubeconfig");
        if !path.exists() {
            let identity = self.authority.issue(user)?;
            let (certificate, key) = (self.user_file(user, "crt"), self.user_file(user, "key"));
            fs::write(&certificate, identity.certificate.pem())?;
            fs::write(&key, identity.key.serialize_pem())?;
            self.write_kubeconfig(user, json!({"client-certificate": certificate, "client-key": key}))?;
        }
        Ok(path)
    }

    pub fn requests_by(&self, user: &str) -> Vec<AuditedRequest> {
        // A watch is logged when it starts and again when it ends.
        let mut seen = HashSet::new();
        (fs::read_to_string(self.file("api-audit.log")).unwrap_or_default().lines())
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event.text("/user/username") == user && seen.insert(event.text("/auditID").to_owned()))
            .map(|event| AuditedRequest::from_event(&event))
            .collect()
    }

    fn user_file(&self, user: &str, extension: &str) -> PathBuf {
        self.file(&format!("user-{}.{extension}", user.replace([':', '/'], "_")))
    }

    fn write_kubeconfig(&self, user: &str, credentials: Value) -> Result<()> {
        let cluster = json!({"server": self.url(), "certificate-authority": self.file("ca.crt")});
        write_kubeconfig(&self.user_file(user, "kubeconfig"), cluster, credentials)
    }
}

pub(crate) fn write_kubeconfig(path: &Path, cluster: Value, credentials: Value) -> Result<()> {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "testbed",
        "clusters": [{"name": "testbed", "cluster": cluster}],
        "users": [{"name": "user", "user": credentials}],
        "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "user", "namespace": "default"}}],
    });
    Ok(fs::write(path, config.to_string())?)
}
