//! Watches that pass through the proxy, and what can be done to them while they are open.

use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::forward::{Body, status};
use super::{Fault, ProxiedRequest};

#[derive(Clone, Copy)]
pub enum Order {
    Close,
    Expire,
    Silence,
}

impl Order {
    pub fn of(fault: Fault) -> Option<Self> {
        match fault {
            Fault::Silence => Some(Self::Silence),
            Fault::WatchExpired => Some(Self::Expire),
            _ => None,
        }
    }
}

pub struct OpenWatch {
    pub request: ProxiedRequest,
    orders: UnboundedSender<Order>,
}

pub struct Relay {
    orders: UnboundedReceiver<Order>,
    partial_event: Vec<u8>,
    silent: bool,
    ended: bool,
}

impl OpenWatch {
    pub fn new(request: ProxiedRequest) -> (Self, Relay) {
        let (sender, orders) = unbounded_channel();
        (Self { request, orders: sender }, Relay { orders, partial_event: vec![], silent: false, ended: false })
    }

    pub fn is_open(&self) -> bool {
        !self.orders.is_closed()
    }

    pub fn give(&self, order: Order) {
        let _ = self.orders.send(order);
    }
}

impl Relay {
    pub fn carry(self, events: Incoming) -> Body {
        let frames = futures::stream::unfold((self, events), |(mut relay, mut events)| async move {
            let next = relay.next(&mut events).await?;
            Some((next.map(Frame::data), (relay, events)))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    /// Only whole events pass, so that an injected one never lands inside another.
    async fn next(&mut self, events: &mut Incoming) -> Option<hyper::Result<Bytes>> {
        while !self.ended {
            tokio::select! {
                biased;
                order = self.orders.recv() => match order? {
                    Order::Close => self.ended = true,
                    Order::Silence => self.silent = true,
                    Order::Expire => {
                        self.ended = true;
                        return Some(Ok(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into()));
                    }
                },
                frame = events.frame(), if !self.silent => {
                    match frame? {
                        Ok(frame) => self.partial_event.extend(frame.into_data().unwrap_or_default()),
                        Err(error) => return Some(Err(error)),
                    }
                    if let Some(end) = self.partial_event.iter().rposition(|&byte| byte == b'\n') {
                        return Some(Ok(self.partial_event.drain(..=end).collect()));
                    }
                }
            }
        }
        None
    }
}
