//! The shared secret, as a bearer token or as a cookie.

use super::client::Client;
use super::rate_limit::{AuthOutcome, LoginRateLimit};
use crate::http::headers::{get_header_text, parse_authority};
use axum::http::{HeaderMap, HeaderName, header};
use constant_time_eq::constant_time_eq;
use sha2::{Digest, Sha256};

const COOKIE_MAX_AGE_S: u32 = 30 * 24 * 3600;
const GENERATED_SECRET_BYTES: usize = 24;
/// A random secret of this length has at least 128 bits, even in hexadecimal.
const UNGUESSABLE_SECRET_CHARS: usize = 32;

/// Only a hash of the secret is kept. That hash is the value of the cookie.
pub struct Token {
    hash: String,
    rate_limit: LoginRateLimit,
}

impl Token {
    pub fn new(secret: &str) -> Self {
        let is_guessable = secret.trim().len() < UNGUESSABLE_SECRET_CHARS;
        Self { hash: hash_secret(secret), rate_limit: LoginRateLimit::new(is_guessable) }
    }

    pub async fn verify_secret(&self, client: Client, secret: &str) -> AuthOutcome {
        self.verify_hash(client, &hash_secret(secret)).await
    }

    /// Verifies the cookie and, if that is absent or invalid, the `Authorization` header.
    pub async fn verify_headers(&self, client: Client, headers: &HeaderMap) -> AuthOutcome {
        let outcome = match find_cookie(headers) {
            Some(hash) => self.verify_hash(client, hash).await,
            None => AuthOutcome::Rejected,
        };
        let authorization = get_header_text(headers, header::AUTHORIZATION);
        if outcome != AuthOutcome::Accepted
            && let Some((scheme, secret)) = authorization.split_once(' ')
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return self.verify_secret(client, secret).await;
        }
        outcome
    }

    /// Returns the `Set-Cookie` value for the response to a request with `headers`.
    pub fn format_login_cookie(&self, base_path: &str, headers: &HeaderMap) -> String {
        format_cookie(&self.hash, COOKIE_MAX_AGE_S, base_path, headers)
    }

    async fn verify_hash(&self, client: Client, hash: &str) -> AuthOutcome {
        let is_valid = constant_time_eq(self.hash.as_bytes(), hash.as_bytes());
        self.rate_limit.record_attempt(client.address, hash, is_valid).await
    }
}

pub fn generate_secret() -> Result<String, getrandom::Error> {
    let mut bytes = [0; GENERATED_SECRET_BYTES];
    getrandom::fill(&mut bytes)?;
    Ok(encode_hex(&bytes))
}

/// Returns the `Set-Cookie` value that deletes the login cookie.
pub fn format_logout_cookie(base_path: &str, headers: &HeaderMap) -> String {
    format_cookie("", 0, base_path, headers)
}

fn format_cookie(value: &str, max_age_s: u32, base_path: &str, headers: &HeaderMap) -> String {
    let name = get_cookie_name(headers);
    let mut cookie =
        format!("{name}={value}; Path={base_path}/; Max-Age={max_age_s}; HttpOnly; SameSite=Lax");
    if get_header_text(headers, HeaderName::from_static("x-forwarded-proto")) == "https" {
        cookie += "; Secure";
    }
    cookie
}

fn find_cookie(headers: &HeaderMap) -> Option<&str> {
    let expected_name = get_cookie_name(headers);
    // The header is split as bytes, because another application's cookie may not be UTF-8.
    let (_, value) = headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find(|&(name, _)| name == expected_name)?;
    Some(value)
}

/// Cookies are not scoped by port, so the name includes it.
fn get_cookie_name(headers: &HeaderMap) -> String {
    let host = parse_authority(get_header_text(headers, header::HOST));
    format!("dumpscope-{}", host.and_then(|host| host.port_u16()).unwrap_or_default())
}

fn hash_secret(secret: &str) -> String {
    encode_hex(&Sha256::digest(secret.trim()))
}

fn encode_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
