//! The conditions that a request must meet before it reaches a route.

use super::client::Client;
use super::token::Token;
use crate::http::error::ApiError;
use crate::http::headers::{get_header_text, parse_authority};
use axum::http::{HeaderMap, header};
use dump_api::{ErrorCode, message};
use std::net::IpAddr;

pub struct AccessPolicy {
    /// Whether the server listens on a loopback address.
    pub is_loopback: bool,
    pub token: Token,
    /// Whether the user who started the server needs no token.
    pub trusts_server_user: bool,
    /// The host names under which a proxy exposes the server.
    pub allowed_hosts: Vec<String>,
    /// The path under which a proxy exposes it: empty, or with a leading and no trailing slash.
    pub base_path: String,
}

impl AccessPolicy {
    /// Returns whether a request needs no token. Any other than a loopback `Host` names a proxy.
    pub fn is_trusted(&self, client: Client, headers: &HeaderMap) -> bool {
        self.trusts_server_user
            && client.is_server_user
            && is_loopback_host(get_header_text(headers, header::HOST))
    }

    /// Rejects a request that a page of another site made.
    pub fn check_host_and_origin(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let host = get_header_text(headers, header::HOST);
        if !self.allows_host(host) {
            let message = message!(
                "server.host_not_allowed",
                "the Host %{host} is not allowed; use localhost, or add it to --allow-host",
                host = format!("{host:?}")
            );
            return Err(ApiError::new(ErrorCode::Forbidden, message));
        }
        let origin = get_header_text(headers, header::ORIGIN);
        if headers.contains_key(header::ORIGIN) && !self.allows_origin(origin, host) {
            let message = message!(
                "server.origin_not_allowed",
                "the Origin %{origin} is not allowed; if it is your proxy, forward the Host \
                 header, or add its name to --allow-host",
                origin = format!("{origin:?}")
            );
            return Err(ApiError::new(ErrorCode::Forbidden, message));
        }
        Ok(())
    }

    /// Prevents DNS rebinding: a site can resolve its name to 127.0.0.1, but cannot set `Host`.
    fn allows_host(&self, host: &str) -> bool {
        !self.is_loopback
            || is_loopback_host(host)
            || parse_authority(host).is_some_and(|authority| self.is_allowed_name(authority.host()))
    }

    fn allows_origin(&self, origin: &str, host: &str) -> bool {
        let authority = origin.split_once("://").and_then(|(_, rest)| parse_authority(rest));
        authority.is_some_and(|origin| origin == host || self.is_allowed_name(origin.host()))
    }

    fn is_allowed_name(&self, name: &str) -> bool {
        self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

fn is_loopback_host(host: &str) -> bool {
    let Some(authority) = parse_authority(host) else { return false };
    let name = authority.host();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
