//! Loopback ports that stay a test's own while the process behind them is killed and started again.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use tokio::net::TcpSocket;

/// Below the range from which the kernel serves port 0 and outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

pub struct Port {
    pub address: SocketAddr,
    /// The UDP port of the same number is the lock, which other test processes respect too.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let take = |number| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
            let (lock, probe) = (UdpSocket::bind(address).ok()?, TcpSocket::new_v4().ok()?);
            probe.set_reuseaddr(true).and_then(|()| probe.bind(address)).ok()?;
            Some(Self { address, _lock: lock })
        };
        (0..1000).find_map(|_| take(fastrand::u16(PORTS))).expect("a port is free")
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
