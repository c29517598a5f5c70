//! Access control: the allowed hosts and origins, the token, and the login page.

pub mod client;
pub mod login;
pub mod middleware;
pub mod policy;
pub mod rate_limit;
pub mod token;
