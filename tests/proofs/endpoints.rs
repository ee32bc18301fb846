//! An HTTP proof against endpoints that misbehave.

use std::net::SocketAddr;

use kbheal_k8s::proof::over_http;
use kbheal_policy::recipe::{HttpProof, Probe, ProofAnswer};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpListener};

use crate::shipped_proof;

/// Sends `head` to its one caller, and then `filler` for as long as the caller listens.
async fn serve(head: String, filler: &'static [u8]) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("the endpoint is set up");
    let address = listener.local_addr().expect("the endpoint is set up");
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.expect("the endpoint is set up");
        let _ = tokio::io::AsyncReadExt::read(&mut stream, &mut [0; 4096]).await;
        let _ = stream.write_all(head.as_bytes()).await;
        while !filler.is_empty() && stream.write_all(filler).await.is_ok() {}
        std::future::pending::<()>().await;
    });
    address
}

async fn verdict(head: &str, filler: &'static [u8]) -> ProofAnswer {
    let proof: HttpProof =
        serde_json::from_value(json!({"port": 1, "path": "/", "matches": "^ok"})).expect("the endpoint is set up");
    over_http(serve(head.to_owned(), filler).await, None, &proof).await
}

const YES: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

#[tokio::test]
async fn only_a_whole_success_with_the_right_body_is_a_yes() {
    assert_eq!(verdict(YES, b"").await, ProofAnswer::Yes);
    assert!(matches!(verdict(&YES.replace("\nok", "\nno"), b"").await, ProofAnswer::No(_)));
}

async fn reply(status: u16, body: &str) -> SocketAddr {
    serve(format!("HTTP/1.1 {status} Any\r\nContent-Length: {}\r\n\r\n{body}", body.len()), b"").await
}

const OF_A_PROXY: [(u16, &str); 5] = [
    (503, "upstream connect error or disconnect/reset before headers"),
    (502, ""),
    (429, "local_rate_limited"),
    (504, "<html>Gateway Time-out</html>"),
    (500, r#"{"message": "no route"}"#),
];

#[tokio::test]
async fn a_failure_is_a_no_only_if_it_is_recognisably_the_engines() {
    let passes = async |field: &str, status, body| {
        let proof = serde_json::from_value(json!({"port": 1, "path": "/", field: "^ledger"})).unwrap();
        over_http(reply(status, body).await, None, &proof).await.passes()
    };
    for field in ["signature", "matches"] {
        for (status, body) in OF_A_PROXY {
            assert_eq!(passes(field, status, body).await, None, "{field} {status}");
        }
        assert_eq!(passes(field, 503, "ledger").await, Some(false), "{field}");
        assert_eq!(passes(field, 401, "ledger").await, None, "{field}");
    }
    assert_eq!(passes("signature", 200, "Please log in").await, None);
    assert_eq!(passes("matches", 409, "behind").await, Some(false));
}

#[tokio::test]
async fn a_proxy_before_patroni_or_before_its_primary_gives_no_answer() {
    let Probe::Http(proof) = shipped_proof("postgresql-16-1.0.2") else { panic!("it has another proof") };
    let primary = json!({"role": "primary", "timeline": 2, "xlog": {"location": 5}, "patroni": {}}).to_string();
    let replica = streaming(json!(2)).to_string();
    let ask = async |pod, primary| over_http(pod, Some(primary), &proof).await.passes();
    assert_eq!(ask(reply(200, &replica).await, reply(200, &primary).await).await, Some(true));
    for (status, body) in OF_A_PROXY {
        assert_eq!(ask(reply(status, body).await, reply(200, &primary).await).await, None, "{status}");
        assert_eq!(ask(reply(200, &replica).await, reply(status, body).await).await, None, "{status}");
    }
}

fn streaming(timeline: Value) -> Value {
    json!({"role": "replica", "state": "running", "replication_state": "streaming", "timeline": timeline,
           "xlog": {"replayed_location": 5}, "patroni": {"name": "shop-1"}})
}

#[tokio::test]
async fn a_standby_leader_and_an_unknown_timeline_are_no_reason_for_a_no() {
    let Probe::Http(proof) = shipped_proof("postgresql-16-1.0.2") else { panic!("it has another proof") };
    for (timeline, replicas, position, passes) in [
        (json!(2), json!([]), 5, Some(true)),
        (json!(2), json!([]), 17 << 20, Some(false)),
        (json!(null), json!([{"application_name": "shop-1"}]), 5, Some(true)),
        (json!(null), json!([{"application_name": "shop-2"}]), 5, None),
    ] {
        let leader = json!({"role": "standby_leader", "timeline": 2, "xlog": {"replayed_location": position},
                            "replication": replicas, "patroni": {}});
        let (pod, primary) =
            (reply(200, &streaming(timeline).to_string()).await, reply(200, &leader.to_string()).await);
        assert_eq!(over_http(pod, Some(primary), &proof).await.passes(), passes, "{leader}");
    }
}

#[tokio::test]
async fn an_endpoint_that_hangs_floods_lies_or_redirects_gives_no_verdict() {
    let redirect = format!("HTTP/1.1 302 Found\r\nLocation: http://{}/\r\n\r\n", serve(YES.into(), b"").await);
    let cases: [(&str, &[u8]); 8] = [
        ("", b""),
        ("HTTP/1.1 200 OK\r\n\r\nok", &[b'x'; 4096]),
        ("HTTP/1.1 200 OK\r\n", b"Filler: x\r\n"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok", b""),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99999999999999\r\n\r\nok", &[b'x'; 4096]),
        ("HTTP/1.1 503 Behind\r\n\r\nok", &[b'x'; 4096]),
        ("SSH-2.0-server\r\n", b""),
        (&redirect, b""),
    ];
    let verdicts = futures::future::join_all(cases.map(|(head, filler)| verdict(head, filler))).await;
    for (verdict, (head, _)) in verdicts.iter().zip(cases) {
        assert!(matches!(verdict, ProofAnswer::Untaken(_)), "{head:?} gave {verdict:?}");
    }
}
