//! GET over loopback, with no header but those that a test asks for.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// The status code and the body, or nothing if nobody listens.
pub async fn http_get(port: u16, path: &str) -> Option<(u16, String)> {
    let address = format!("127.0.0.1:{port}");
    get(&address, path, &format!("Host: {address}\r\n")).await
}

pub(crate) async fn get(address: &str, path: &str, headers: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).await.ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).await.ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.ok()?;
    Some((answer.split_whitespace().nth(1)?.parse().ok()?, answer.split_once("\r\n\r\n")?.1.to_owned()))
}
