//! The ids of `message!` calls, against their translations.

use crate::sources::{
    get_children, get_workspace_root, is_punctuation, is_word, list_crate_directories,
    read_source_files, tokenize,
};
use proc_macro2::TokenTree;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

fn parse_string(literal: &TokenTree) -> String {
    litrs::StringLit::parse(literal.to_string()).unwrap().value().to_owned()
}

fn collect_templates(tokens: &[TokenTree], templates: &mut BTreeMap<String, String>) {
    for [name, bang, arguments] in tokens.array_windows() {
        if is_word(name, "message")
            && is_punctuation(bang, '!')
            && let [id, _, template, ..] = &get_children(arguments)[..]
        {
            let (id, template) = (parse_string(id), parse_string(template));
            let first_template = templates.entry(id.clone()).or_insert_with(|| template.clone());
            assert_eq!(*first_template, template, "the id {id} has two templates");
        }
    }
    for token in tokens {
        collect_templates(&get_children(token), templates);
    }
}

/// Each line of a locale file is a quoted id, a colon and a template.
fn read_translations() -> BTreeMap<String, String> {
    let mut translations = BTreeMap::new();
    for entry in fs::read_dir(get_workspace_root().join("frontend/locales/messages")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        for (id, template) in
            text.lines().filter_map(|line| line.strip_prefix('"')?.split_once("\": "))
        {
            assert!(
                translations.insert(id.to_owned(), template.to_owned()).is_none(),
                "{id} is translated twice"
            );
        }
    }
    translations
}

fn list_placeholders(template: &str) -> BTreeSet<&str> {
    template.split("%{").skip(1).filter_map(|part| part.split('}').next()).collect()
}

#[test]
fn each_id_has_one_template_and_one_translation_with_the_same_placeholders() {
    let mut templates = BTreeMap::new();
    for directory in list_crate_directories() {
        for (_, source) in read_source_files(&directory) {
            collect_templates(&tokenize(&source), &mut templates);
        }
    }
    assert!(templates.remove("verbatim").is_some());
    let translations = read_translations();
    let untranslated: Vec<_> = templates
        .iter()
        .filter(|(id, template)| {
            translations
                .get(*id)
                .is_none_or(|chinese| list_placeholders(chinese) != list_placeholders(template))
        })
        .collect();
    assert!(untranslated.is_empty(), "add to frontend/locales/messages: {untranslated:#?}");
    let unused: Vec<_> = translations.keys().filter(|id| !templates.contains_key(*id)).collect();
    assert!(unused.is_empty(), "remove from frontend/locales/messages: {unused:#?}");
}
