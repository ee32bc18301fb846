//! One HTTP exchange with a pod, past any proxy. A redirect is an answer like any other.

use std::net::SocketAddr;

use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// `None` if the connection breaks or the body is over `largest` bytes.
pub(crate) async fn exchange(
    stream: TcpStream,
    address: SocketAddr,
    request: http::request::Builder,
    body: String,
    largest: usize,
) -> Option<(StatusCode, Bytes)> {
    let request: Request<String> = request.header(header::HOST, address.to_string()).body(body).ok()?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
    let reply = async move {
        let (head, body) = sender.send_request(request).await.ok()?.into_parts();
        Some((head.status, Limited::new(body, largest).collect().await.ok()?.to_bytes()))
    };
    // The connection ends when the reply has been read and its sender dropped.
    tokio::join!(reply, connection).0
}
