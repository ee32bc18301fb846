//! Everything that speaks to the API server, and the conversion of its objects into [`kbheal_model`].

pub mod admission;
mod api;
mod catalog;
pub mod connect;
pub mod crd;
pub mod decode;
pub mod discovery;
pub mod dump;
mod error;
pub mod events;
mod feed;
pub mod fence;
pub mod inquiry;
mod job;
pub mod lease;
mod list;
pub mod live;
pub mod own;
mod pod_http;
pub mod proof;
pub mod rights;
pub mod sidecar;
pub mod standing;
mod transport;
mod trial;
pub mod watch;
pub mod writes;

pub use api::Api;
pub use error::{Error, Result};
pub use feed::Feed;
