//! What is known about the sender of a request.

use axum::http::HeaderMap;
use std::net::{IpAddr, SocketAddr};

/// A proxy sets at least one of these.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/// The other end of a connection.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    /// Whether its socket belongs to the user that runs this process.
    pub is_server_user: bool,
}

/// The sender of a request. The listener adds it to the extensions of every request.
#[derive(Clone, Copy)]
pub struct Client {
    pub address: IpAddr,
    /// Never true behind a proxy, which connects as one user on behalf of many.
    pub is_server_user: bool,
}

impl Client {
    /// `X-Forwarded-For` is trusted only if `peer` has a loopback address.
    pub fn new(peer: Peer, headers: &HeaderMap) -> Self {
        let mut address = peer.address.to_canonical();
        if address.is_loopback() {
            address = parse_forwarded_address(headers).unwrap_or(address);
        }
        let is_proxied = PROXY_HEADERS.iter().any(|&name| headers.contains_key(name));
        Self { address, is_server_user: peer.is_server_user && !is_proxied }
    }
}

/// Returns the last address, which is the one that the nearest proxy added.
fn parse_forwarded_address(headers: &HeaderMap) -> Option<IpAddr> {
    let last_line = headers.get_all("x-forwarded-for").iter().next_back()?;
    last_line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}

/// Returns whether the socket that connected from `peer` to `local` belongs to this process's user.
/// It blocks while it reads the kernel's socket tables.
#[cfg(target_os = "linux")]
pub fn is_own_socket(peer: SocketAddr, local: SocketAddr) -> bool {
    // An IPv6 socket that connects to an IPv4 address is in the IPv6 table, with mapped addresses.
    let normalize = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let tables = [procfs::net::tcp, procfs::net::tcp6];
    let mut sockets = tables.into_iter().flat_map(|read_table| read_table().unwrap_or_default());
    let socket = sockets.find(|socket| {
        normalize(socket.local_address) == normalize(peer)
            && normalize(socket.remote_address) == normalize(local)
    });
    // A closed socket has no inode, and is listed with the user id 0.
    socket.is_some_and(|socket| {
        socket.inode != 0 && socket.uid == rustix::process::geteuid().as_raw()
    })
}

#[cfg(not(target_os = "linux"))]
pub fn is_own_socket(_peer: SocketAddr, _local: SocketAddr) -> bool {
    false
}
