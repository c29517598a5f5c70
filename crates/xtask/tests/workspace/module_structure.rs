//! The structure of the modules inside each crate.

use crate::import_graph::ImportGraph;
use crate::sources::{
    is_block, is_punctuation, is_word, list_crate_directories, read_source_files, tokenize,
};
use itertools::Itertools;
use proc_macro2::TokenTree;

#[test]
fn modules_form_no_import_cycle() {
    let mut cyclic_imports = Vec::new();
    for directory in list_crate_directories() {
        for import in ImportGraph::new(&read_source_files(&directory)).find_cyclic_imports() {
            cyclic_imports.push(format!("{}: {import}", directory.file_name().unwrap().display()));
        }
    }
    assert!(cyclic_imports.is_empty(), "{cyclic_imports:#?}");
}

/// Returns the types that have an inherent `impl` in `source` and are defined elsewhere.
fn list_foreign_impls(source: &str) -> Vec<String> {
    let tokens = tokenize(source);
    let is_defined = |name: &str| {
        tokens.array_windows().any(|[keyword, next]| {
            ["struct", "enum"].iter().any(|word| is_word(keyword, word)) && is_word(next, name)
        })
    };
    let mut types = Vec::new();
    for item in tokens.split(|token| is_block(token) || is_punctuation(token, ';')) {
        let Some(start) = item.iter().position(|token| is_word(token, "impl")) else { continue };
        if item.iter().any(|token| is_word(token, "for") || is_word(token, "fn")) {
            continue;
        }
        let mut generic_depth = 0;
        let name = item[start + 1..].iter().find(|token| {
            // The `-` of `->` cancels its `>`.
            generic_depth += i32::from(is_punctuation(token, '<') || is_punctuation(token, '-'));
            generic_depth -= i32::from(is_punctuation(token, '>'));
            generic_depth == 0 && matches!(token, TokenTree::Ident(_))
        });
        types.extend(name.map(ToString::to_string));
    }
    // The text search covers types that are declared inside a macro call.
    let is_in_macro = |name: &str| {
        ["struct", "enum"].iter().any(|keyword| source.contains(&format!("{keyword} {name} ")))
    };
    types.into_iter().filter(|name| !is_defined(name) && !is_in_macro(name)).collect_vec()
}

#[test]
fn an_impl_of_another_files_type_is_detected() {
    let source = "struct Own<T>(T); impl<T: Fn() -> u8> Own<T> {} impl Clone for Other {} impl<'a> Other<'a> {}";
    assert_eq!(list_foreign_impls(source), ["Other"]);
}

#[test]
fn methods_are_in_the_file_that_defines_their_type() {
    let mut violations = Vec::new();
    for directory in list_crate_directories() {
        for (file, source) in read_source_files(&directory) {
            for name in list_foreign_impls(&source) {
                violations
                    .push(format!("{}: impl {name}", directory.join("src").join(&file).display()));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}
