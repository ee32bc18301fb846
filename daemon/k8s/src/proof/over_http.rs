//! An HTTP proof. A mesh's sidecar answers at the pod's address too, so only the engine's own reply is a verdict.

use std::{net::SocketAddr, time::Duration};

use http::{Request, StatusCode};
use hyper::body::Bytes;
use kbheal_policy::recipe::{HttpProof, ProofAnswer};
use tokio::{net::TcpStream, time::timeout};

use crate::pod_http::exchange;

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const LARGEST_BODY: usize = 1 << 20;

/// `primary` is asked first, so that a replica in step is not behind what it says.
pub async fn over_http(address: SocketAddr, primary: Option<SocketAddr>, proof: &HttpProof) -> ProofAnswer {
    let of_primary = match primary {
        Some(primary) => engines_reply(primary, proof).await.map(|(_, body)| body),
        None => Err("there is no single primary to ask".to_owned()),
    };
    let (status, body) = match engines_reply(address, proof).await {
        Ok(reply) => reply,
        Err(why) => return ProofAnswer::Untaken(why),
    };
    let verdict = verdict(proof, status, &body, of_primary);
    if proof.paused.as_ref().is_some_and(|pattern| pattern.0.is_match(&body)) {
        return ProofAnswer::Paused(Box::new(verdict));
    }
    verdict
}

fn verdict(proof: &HttpProof, status: StatusCode, body: &[u8], of_primary: Result<Bytes, String>) -> ProofAnswer {
    if proof.passes.is_none() && !status.is_success() {
        return ProofAnswer::No(format!("the answer was HTTP {}", status.as_u16()));
    }
    if proof.matches.as_ref().is_some_and(|pattern| !pattern.0.is_match(body)) {
        return ProofAnswer::No("the answer lacks what `matches` asks for".to_owned());
    }
    let [passes, can_lead] = [&proof.passes, &proof.can_lead].map(|condition| {
        condition.as_ref().map_or(Some(true), |it| it.holds_for(body, of_primary.as_deref().unwrap_or_default()))
    });
    match (passes, of_primary) {
        (Some(true), _) if can_lead == Some(true) => ProofAnswer::Yes,
        (Some(true), _) => ProofAnswer::YesButCannotLead,
        (Some(false), _) => ProofAnswer::No("`passes` is false".to_owned()),
        (None, Err(why)) if proof.asks_primary() => ProofAnswer::Untaken(why),
        (None, _) => ProofAnswer::Untaken("the answer lacks what `passes` reads".to_owned()),
    }
}

/// The error says why the engine has said nothing of the replica.
async fn engines_reply(address: SocketAddr, proof: &HttpProof) -> Result<(StatusCode, Bytes), String> {
    let Ok(Ok(stream)) = timeout(ANSWER_WITHIN, TcpStream::connect(address)).await else {
        return Err(format!("{address} cannot be reached; a NetworkPolicy may have to let kbheal in"));
    };
    let reply = exchange(stream, address, Request::get(&proof.path.0), String::new(), LARGEST_BODY);
    let Ok(Some((status, body))) = timeout(ANSWER_WITHIN, reply).await else {
        return Err(format!("{address} sent no whole answer of at most 1 MiB within {} s", ANSWER_WITHIN.as_secs()));
    };
    let code = status.as_u16();
    // These are about the request, whoever sends them.
    if matches!(code, 300..=401 | 403..=405 | 407) {
        return Err(format!("{address} answered HTTP {code}"));
    }
    if let Some(signature) = &proof.signature {
        if !signature.0.is_match(&body) {
            return Err(format!("{address} answered HTTP {code} without the engine's `signature`, as a proxy would"));
        }
        return Ok((status, body));
    }
    let may_be_a_proxys = matches!(code, 408 | 429 | 500..);
    if may_be_a_proxys && !proof.matches.as_ref().is_some_and(|pattern| pattern.0.is_match(&body)) {
        return Err(format!("{address} answered HTTP {code}, which is a no only if the recipe has a `signature`"));
    }
    Ok((status, body))
}
