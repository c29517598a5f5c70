//! Finds and tokenizes the workspace's source files.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::fs;
use std::path::{Path, PathBuf};

pub fn get_workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

pub fn list_crate_directories() -> Vec<PathBuf> {
    let root = get_workspace_root();
    let libraries = fs::read_dir(root.join("crates")).unwrap().map(|entry| entry.unwrap().path());
    libraries.chain(["server", "frontend", "python"].map(|name| root.join(name))).collect()
}

/// Returns the path from `src` and the content of each Rust file of a crate.
pub fn read_source_files(crate_directory: &Path) -> Vec<(PathBuf, String)> {
    let source_directory = crate_directory.join("src");
    let (mut files, mut pending) = (Vec::new(), vec![source_directory.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs")
            && !path.ends_with("tests.rs")
        {
            let relative_path = path.strip_prefix(&source_directory).unwrap().to_owned();
            files.push((relative_path, fs::read_to_string(&path).unwrap()));
        }
    }
    files
}

/// Returns the top-level tokens of `source`, without the body of its `tests` module.
pub fn tokenize(source: &str) -> Vec<TokenTree> {
    let mut tokens: Vec<TokenTree> = Vec::new();
    for token in source.parse::<TokenStream>().unwrap() {
        let is_test_module = matches!(&tokens[..], [.., keyword, name] if is_word(keyword, "mod") && is_word(name, "tests"));
        if !is_test_module {
            tokens.push(token);
            continue;
        }
        tokens.truncate(tokens.len() - 2);
    }
    tokens
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(identifier) if identifier == word)
}

pub fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

pub fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Returns the tokens inside `token`, which are none unless it is a delimited group.
pub fn get_children(token: &TokenTree) -> Vec<TokenTree> {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().collect(),
        _ => Vec::new(),
    }
}
