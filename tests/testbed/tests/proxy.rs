//! The fault-injecting proxy, RBAC and the daemon handle, with curl as the client.

use kbheal_testbed::*;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const RBAC: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: maps}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [list, watch, create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: maps}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: maps}
subjects: [{kind: ServiceAccount, name: robot, namespace: tools}]
";

struct Client<'a>(&'a Bed, Proxy);

impl Client<'_> {
    fn curl(&self, path: &str) -> DaemonCommand {
        self.0.daemon("curl").args(["-siN", "--noproxy", "*"]).arg(format!("{}{path}", self.1.url()))
    }

    fn create(&self, name: &str) -> Daemon {
        let body = format!(r#"{{"metadata": {{"name": "{name}"}}}}"#);
        self.curl(MAPS).args(["-H", "Content-Type: application/json", "-d", &body]).start()
    }

    async fn get(&self, path: &str) -> String {
        let mut curl = self.curl(path).start();
        curl.wait().await;
        curl.stdout()
    }
}

#[tokio::test]
async fn faults_reach_the_client_and_only_forwarded_requests_reach_the_server() {
    let bed = Bed::builder().without_crds().start().await;
    let robot = service_account("tools", "robot");
    let client = Client(&bed, bed.proxy(&robot));
    let proxy = &client.1;
    assert!(client.get(MAPS).await.contains("403 Forbidden"));
    bed.apply_yaml(RBAC).await;
    eventually("the role applies", secs(20), async || client.get(MAPS).await.contains("200 OK")).await;

    proxy.inject(Match::read("configmaps").nth(2), Fault::RetryAfter(7));
    assert!(client.get(MAPS).await.contains("200 OK"));
    assert!(client.get(MAPS).await.contains("retry-after: 7"));
    assert!(client.get(MAPS).await.contains("200 OK"));

    proxy.inject(Match::write("configmaps").body("lost"), Fault::LoseReply);
    assert!(!client.create("lost").wait().await.success());
    for (name, fault, arrives) in [("before", Fault::StallBefore, false), ("after", Fault::StallAfter, true)] {
        let stall = proxy.inject(Match::write("configmaps").body(name), fault);
        let mut writer = client.create(name);
        stall.wait_for_hit().await;
        assert_eq!(bed.find(Kind::ConfigMap, name).await.is_some(), arrives);
        assert!(!writer.terminate().await.success());
    }
    let written = || bed.requests_by(&robot).iter().filter(|request| request.is_write()).count();
    eventually("two writes are audited", secs(20), async || written() == 2).await;
    assert_eq!(proxy.requests(&Match::write("")).len(), 3);

    let mut watcher = client.curl(&format!("{MAPS}?watch=true")).start();
    eventually("events pass", secs(20), async || watcher.stdout().contains(r#""name":"lost""#)).await;
    let silence = proxy.inject(Match::watch("configmaps"), Fault::Silence);
    client.create("unheard").wait().await;
    stays("it hears nothing", secs(1), async || {
        watcher.exit_status().is_none() && !watcher.stdout().contains("unheard")
    })
    .await;
    silence.lift();
    assert_eq!(proxy.close_watches(&Match::any()), 1);
    assert!(watcher.wait().await.success());

    watcher.restart().await;
    eventually("it catches up", secs(20), async || watcher.stdout().contains("unheard")).await;
    proxy.inject(Match::any(), Fault::WatchExpired);
    watcher.wait().await;
    assert!(watcher.stdout().contains(r#""code":410"#));

    proxy.cut_off();
    assert_eq!(client.get(MAPS).await, "");
    proxy.reconnect();
    assert!(client.get(MAPS).await.contains("200 OK"));
}
