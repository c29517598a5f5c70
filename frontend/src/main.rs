//! The dashboard. The URL holds the view state, requests derive from the URL, and views derive
//! from the responses. This crate knows the wire types and has no file access.
//!
//! Each module imports only those below it:
//!
//! | Module | Responsibility |
//! |---|---|
//! | [`layout`] | The header and dialogs around the current screen |
//! | [`screens`] | One module for each screen |
//! | [`components`] | Controls, panels, tables, charts and heat maps |
//! | [`router`] | The URL as a typed signal, and navigation |
//! | [`api_client`] | One typed endpoint for each API route, and reactive resources |
//! | [`mod@format`], [`i18n`], [`query_string`], [`browser`] | Utilities |

mod api_client;
mod browser;
mod components;
mod format;
mod i18n;
mod layout;
mod query_string;
mod router;
mod screens;

fn main() {
    console_error_panic_hook::set_once();
    leptos::mount::mount_to_body(layout::render_app);
}
