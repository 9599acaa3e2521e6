//! A sandbox's only way out: a DNS server and a transparent proxy that run on the host, on sockets made inside.
//!
//! ```text
//! query ─► dns ─► doors: a stand-in address, with a listener on each allowed port
//! connection ─► dial ─► what does the client send first?
//!                 ├─ TLS ──────► check the name, then splice ─┐
//!                 ├─ HTTP/1 ───► check each request, splice ──┼─ or `mediate`, to add a credential
//!                 └─ other ────► splice
//! ```
//!
//! What has no listener is refused by the kernel, so the network is closed whenever the proxy is down.

mod authority;
mod connection;
mod dial;
mod dns;
mod doors;
mod event;
mod http1;
mod loopback;
mod mediate;
mod proxy;
mod rules;
mod secrets;
mod settings;
mod splice;
#[cfg(test)]
mod tests;
mod tls;

pub use authority::{Authority, certificates_in};
pub use doors::Names;
pub use event::{Event, Refusal};
pub use proxy::{Inside, Proxy};
pub use settings::{ProxyVariables, RELAY_HOST, RELAY_PORT, Secret, SecretSource, Settings};
