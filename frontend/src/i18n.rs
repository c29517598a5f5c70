//! Translation. A dashboard text is keyed by its English template in `locales/*.zh-CN.yml`, and a
//! server message by its id in `locales/messages`.

use crate::browser::set_root_attribute;
use dump_api::Message;
use leptos::prelude::*;

rust_i18n::i18n!("locales");

const CHINESE_LOCALE: &str = "zh-CN";
const ENGLISH_LOCALE: &str = "en";

/// Translates a template to a `String`. Each `%{name}` placeholder takes the argument
/// `name = value`, or the variable `name` if the argument is just that.
macro_rules! t {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::i18n::translate_template(
            $template,
            &[$((stringify!($name), t!(@value $name $($value)?).to_string())),*],
        )
    };
}
pub(crate) use t;

/// The implementation of [`t!`]. One non-generic function keeps the wasm small.
pub fn translate_template(template: &str, arguments: &[(&str, String)]) -> String {
    let values =
        arguments.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
    let (id, template) = (template.to_owned(), template.to_owned());
    translate_message(&Message { id, template, values, inner: None })
}

/// Renders a server message in the current locale.
pub fn translate_message(message: &Message) -> String {
    message.translate(|id| _rust_i18n_try_translate(&rust_i18n::locale(), id).map(Into::into))
}

/// Returns `en` or `zh-CN`.
pub fn get_locale() -> String {
    rust_i18n::locale().to_string()
}

/// Selects the first of the browser's preferred languages that has a translation.
pub fn set_locale_from_browser() {
    let languages = window().navigator().languages().to_vec();
    let mut tags = languages.iter().filter_map(|tag| tag.as_string());
    let locale = match tags.find(|tag| tag.starts_with("zh") || tag.starts_with("en")) {
        Some(tag) if tag.starts_with("zh") => CHINESE_LOCALE,
        _ => ENGLISH_LOCALE,
    };
    rust_i18n::set_locale(locale);
    set_root_attribute("lang", locale);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use std::{fs, path::Path};

    const CRATE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

    /// Returns the template of each `t!` call in `source`, outside comments and tests.
    fn extract_templates(source: &str) -> Vec<String> {
        const CALL_PREFIX: &str = "t!(";
        let before_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code_lines = before_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
        let code = code_lines.collect::<Vec<_>>().join("\n");
        let mut templates = Vec::new();
        for (offset, _) in code.match_indices(CALL_PREFIX) {
            let is_other_macro =
                code[..offset].ends_with(|last: char| last.is_alphanumeric() || last == '_');
            let arguments = code[offset + CALL_PREFIX.len()..].trim_start();
            if !is_other_macro && let Some(literal) = arguments.strip_prefix('"') {
                templates.push(parse_string_literal(literal));
            }
        }
        templates
    }

    /// Parses a Rust string literal. `literal` starts after the opening quote.
    fn parse_string_literal(literal: &str) -> String {
        let (mut text, mut characters) = (String::new(), literal.chars());
        loop {
            match characters.next().unwrap() {
                '"' => return text,
                '\\' => match characters.next().unwrap() {
                    '\n' => characters = characters.as_str().trim_start().chars(),
                    'n' => text.push('\n'),
                    escaped => text.push(escaped),
                },
                character => text.push(character),
            }
        }
    }

    fn collect_templates(path: &Path) -> BTreeSet<String> {
        if path.is_dir() {
            let entries = fs::read_dir(path).unwrap();
            return entries.flat_map(|entry| collect_templates(&entry.unwrap().path())).collect();
        }
        extract_templates(&fs::read_to_string(path).unwrap()).into_iter().collect()
    }

    fn extract_placeholders(template: &str) -> BTreeSet<&str> {
        template.split("%{").skip(1).filter_map(|suffix| suffix.split('}').next()).collect()
    }

    #[test]
    fn extraction_handles_wrapped_and_escaped_literals() {
        let source = "format!(\"no\"); t!(\n  \"a \\\"b\\\" \\\n   c\", n = 1);\n// t!(\"no\")";
        assert_eq!(extract_templates(source), ["a \"b\" c"]);
    }

    #[test]
    fn every_template_has_a_translation_with_the_same_placeholders() {
        let mut templates = collect_templates(&Path::new(CRATE_DIRECTORY).join("src"));
        assert!(!templates.is_empty());
        templates.retain(|template| {
            _rust_i18n_try_translate(CHINESE_LOCALE, template).is_none_or(|translation| {
                extract_placeholders(&translation) != extract_placeholders(template)
            })
        });
        assert!(templates.is_empty(), "add to frontend/locales/*.zh-CN.yml: {templates:#?}");
    }

    #[test]
    fn every_translation_is_used() {
        let templates = collect_templates(&Path::new(CRATE_DIRECTORY).join("src"));
        let entries = fs::read_dir(Path::new(CRATE_DIRECTORY).join("locales")).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let yaml: String = paths.map(|path| fs::read_to_string(path).unwrap()).collect();
        let keys = yaml.lines().filter_map(|line| line.strip_prefix('"')).map(parse_string_literal);
        let unused_keys: Vec<_> = keys.filter(|key| !templates.contains(key)).collect();
        assert!(unused_keys.is_empty(), "remove from frontend/locales: {unused_keys:#?}");
    }
}
