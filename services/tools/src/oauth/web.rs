//! Requests to addresses that a server names. They reach no further into the operator's network than the server is.

use super::Error;
use caravan_chassis::http_client;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY_BYTES: usize = 256 << 10;

/// From the outside in.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Zone {
    Public,
    Private,
    Loopback,
    /// With the other addresses that name no ordinary host.
    LinkLocal,
}

impl Zone {
    fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            address if address.is_loopback() => Self::Loopback,
            IpAddr::V4(address) => match address.octets() {
                [0 | 224.., ..] | [169, 254, ..] => Self::LinkLocal,
                [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Self::Private,
                _ if address.is_private() => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(address) => match address.segments() {
                // NAT64 and 6to4 carry an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                    Self::of(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into())
                }
                [0x2000..0x4000, ..] => Self::Public,
                [0xfc00..0xfe00, ..] => Self::Private,
                _ => Self::LinkLocal,
            },
        }
    }
}

pub struct Web {
    deepest: Zone,
    /// Only for a server that itself has no TLS.
    allows_plain: bool,
}

impl Web {
    pub async fn around(server: &Url) -> Result<Self, Error> {
        let zones = resolve(server).await?.into_iter().map(|address| Zone::of(address.ip()));
        Ok(Self { deepest: zones.min().unwrap_or(Zone::Public), allows_plain: server.scheme() == "http" })
    }

    pub fn parse(&self, url: &str) -> Result<Url, Error> {
        let is_sound = |url: &Url| url.scheme() == "https" || (self.allows_plain && url.scheme() == "http");
        Url::parse(url).ok().filter(is_sound).ok_or_else(|| "it names an address that is not https://".into())
    }

    /// The body is null unless it is JSON. Redirects are not followed.
    pub async fn fetch(
        &self,
        url: &str,
        build: impl FnOnce(&Client, Url) -> RequestBuilder,
    ) -> Result<(StatusCode, Value), Error> {
        let url = self.parse(url)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let exchange = async {
            let addresses = resolve(&url).await?;
            for zone in addresses.iter().map(|address| Zone::of(address.ip())) {
                if zone > self.deepest {
                    return Err(format!("it names `{host}`, which is at a private address").into());
                }
                if zone == Zone::Public && url.scheme() == "http" {
                    return Err(format!("it names `{host}` without TLS").into());
                }
            }
            // Pinned, or a second look-up could give other addresses than those that were checked.
            let client = http_client::builder().resolve_to_addrs(&host, &addresses).build();
            let unreachable = |_| Error::from(format!("`{host}` cannot be reached"));
            let request = build(&client.map_err(unreachable)?, url).header("accept", "application/json");
            let (mut response, mut body) = (request.send().await.map_err(unreachable)?, Vec::new());
            while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
                body.extend_from_slice(&chunk);
                if body.len() > MAX_BODY_BYTES {
                    return Err(format!("the answer of `{host}` is too large").into());
                }
            }
            Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
        };
        timeout(TIMEOUT, exchange).await.map_err(|_| format!("`{host}` did not answer in time"))?
    }
}

async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, Error> {
    let host = url.host_str().unwrap_or_default();
    let found = tokio::net::lookup_host(format!("{host}:{}", url.port_or_known_default().unwrap_or_default())).await;
    Ok(found.map_err(|_| format!("`{host}` has no address"))?.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_placed_however_it_is_spelt() {
        for (zone, addresses) in [
            (Zone::Public, &["203.0.113.9", "2001:db8::1", "64:ff9b::203.0.113.9"][..]),
            (Zone::Private, &["10.0.0.1", "172.16.0.1", "100.64.0.1", "fd00::1", "::ffff:10.0.0.1", "2002:a00:1::"]),
            (Zone::Loopback, &["127.0.0.2", "::1", "64:ff9b::127.0.0.1"]),
            (Zone::LinkLocal, &["169.254.1.1", "0.0.0.0", "::", "fe80::1"]),
        ] {
            addresses.iter().for_each(|address| assert_eq!(Zone::of(address.parse().unwrap()), zone, "{address}"));
        }
    }

    #[tokio::test]
    async fn a_server_outside_cannot_send_the_bridge_to_this_machine() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        for deepest in [Zone::Public, Zone::Private] {
            for host in ["127.0.0.1", "localhost", "2130706433"] {
                let (web, url) = (Web { deepest, allows_plain: true }, format!("http://{host}:{port}/"));
                let refusal = web.fetch(&url, Client::get).await.err().unwrap();
                assert!(refusal.text().contains("private address"), "{}", refusal.text());
            }
        }
        let with_tls = Web { deepest: Zone::Loopback, allows_plain: false };
        assert!(with_tls.fetch(&format!("http://127.0.0.1:{port}/"), Client::get).await.is_err());
        assert!(listener.accept().is_err());
    }
}
