//! The `i18n!` macro embeds the translations, but does not report those files to cargo.

fn main() {
    println!("cargo::rerun-if-changed=locales");
}
