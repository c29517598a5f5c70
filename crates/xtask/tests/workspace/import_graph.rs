//! The imports between the files of one crate, with re-exports resolved to the defining file.

use crate::sources::{get_children, is_block, is_punctuation, is_word, tokenize};
use itertools::Itertools;
use proc_macro2::TokenTree;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The segments of a Rust path. The crate root has none.
type ItemPath = Vec<String>;

const ITEM_KEYWORDS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];

#[derive(Default)]
struct Module {
    defined_names: BTreeSet<String>,
    /// The paths of `use` declarations, public or not.
    imports: Vec<ItemPath>,
    /// Every path in the file, except those of re-exports.
    references: Vec<ItemPath>,
}

impl Module {
    fn scan(&mut self, tokens: &[TokenTree]) {
        let mut index = 0;
        while let Some(token) = tokens.get(index) {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            index += 1;
            if is_word(token, "use") {
                let (paths, length) = parse_path_tree(after);
                if !before.iter().rev().take(2).any(|token| is_word(token, "pub")) {
                    self.references.extend(paths.clone());
                }
                self.imports.extend(paths);
                index += length;
            } else if ITEM_KEYWORDS.iter().any(|keyword| is_word(token, keyword)) {
                self.defined_names.extend(after.first().map(ToString::to_string));
            } else if matches!(token, TokenTree::Ident(_)) {
                let (paths, length) = parse_path_tree(&tokens[index - 1..]);
                self.references.extend(paths.into_iter().filter(|path| path.len() > 1));
                index += length - 1;
            } else {
                self.scan(&get_children(token));
            }
        }
    }
}

/// Expands `a::{b, c::d}` at the start of `tokens`. Also returns the number of tokens consumed.
fn parse_path_tree(tokens: &[TokenTree]) -> (Vec<ItemPath>, usize) {
    match tokens {
        [block, ..] if is_block(block) => {
            let children = get_children(block);
            let subtrees = children.split(|token| is_punctuation(token, ','));
            (subtrees.flat_map(|subtree| parse_path_tree(subtree).0).collect(), 1)
        }
        [TokenTree::Ident(segment), first, second, rest @ ..]
            if is_punctuation(first, ':') && is_punctuation(second, ':') =>
        {
            let (suffixes, length) = parse_path_tree(rest);
            let paths =
                suffixes.into_iter().map(|suffix| [vec![segment.to_string()], suffix].concat());
            (paths.collect(), length + 3)
        }
        [TokenTree::Ident(segment), ..] => (vec![vec![segment.to_string()]], 1),
        [glob, ..] if is_punctuation(glob, '*') => (vec![vec!["*".to_owned()]], 1),
        [] => (Vec::new(), 0),
        // Generic arguments end the path.
        _ => (vec![Vec::new()], 0),
    }
}

pub struct ImportGraph {
    modules: BTreeMap<ItemPath, Module>,
}

impl ImportGraph {
    /// `files` has the path from `src` and the content of each file.
    pub fn new(files: &[(PathBuf, String)]) -> Self {
        let mut modules = BTreeMap::<ItemPath, Module>::new();
        for (file, source) in files {
            let mut path =
                file.with_extension("").iter().map(|name| name.display().to_string()).collect_vec();
            path.pop_if(|name| ["lib", "main", "mod"].contains(&name.as_str()));
            modules.entry(path).or_default().scan(&tokenize(source));
        }
        Self { modules }
    }

    /// Returns the module that defines `path` as seen from `module`, or `None` for another crate.
    fn resolve_path(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let Some((segment, rest)) = path.split_first() else { return Some(module.to_vec()) };
        let child = [module, &path[..1]].concat();
        match segment.as_str() {
            "crate" => return self.resolve_path(&[], rest),
            "super" => return self.resolve_path(module.split_last()?.1, rest),
            "self" | "*" => return self.resolve_path(module, rest),
            _ if self.modules.contains_key(&child) => return self.resolve_path(&child, rest),
            _ => {}
        }
        let Module { defined_names, imports, .. } = &self.modules[module];
        if let Some(import) = imports.iter().find(|import| {
            import.len() > 1 && import.last() == Some(segment) && import[0] != *segment
        }) {
            return self.resolve_path(module, &[import, rest].concat());
        }
        if defined_names.contains(segment) {
            return Some(module.to_vec());
        }
        let globs = imports.iter().filter(|import| import.last().is_some_and(|last| last == "*"));
        // Only a glob of a child or a parent can name a module; any other names an enum or a crate.
        let is_module_glob = |glob: &&ItemPath| {
            glob[0] == "super" || self.modules.contains_key(&[module, &glob[..1]].concat())
        };
        let mut glob_modules =
            globs.filter(is_module_glob).filter_map(|glob| self.resolve_path(module, glob));
        glob_modules.find(|source| self.modules[source].defined_names.contains(segment))
    }

    /// Returns the imports between siblings. A directory stands for all its files, except that
    /// its own `mod.rs` is a sibling of its children.
    fn list_sibling_imports(&self) -> BTreeSet<(String, String)> {
        let mut edges = BTreeSet::new();
        for (importer, module) in &self.modules {
            for target in
                module.references.iter().filter_map(|path| self.resolve_path(importer, path))
            {
                let depth =
                    importer.iter().zip(&target).take_while(|(left, right)| left == right).count();
                let format_sibling = |path: &[String]| {
                    let name = path.get(depth).map_or("self", String::as_str);
                    path[..depth].iter().map(String::as_str).chain([name]).join("::")
                };
                if target != *importer {
                    edges.insert((format_sibling(importer), format_sibling(&target)));
                }
            }
        }
        edges
    }

    /// Returns each import that lies on a cycle, as `importer -> imported`.
    pub fn find_cyclic_imports(&self) -> Vec<String> {
        let edges = self.list_sibling_imports();
        let is_reachable = |start: &String, goal: &String| {
            let (mut visited, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(module) = pending.pop() {
                if visited.insert(module) {
                    pending
                        .extend(edges.iter().filter(|edge| edge.0 == *module).map(|edge| &edge.1));
                }
            }
            visited.contains(goal)
        };
        let cyclic = edges.iter().filter(|(importer, imported)| is_reachable(imported, importer));
        cyclic.map(|(importer, imported)| format!("{importer} -> {imported}")).collect()
    }
}

#[test]
fn cycles_are_found_through_reexports_and_between_directories() {
    let find_cycles = |files: &[(&str, &str)]| {
        let files =
            files.iter().map(|&(path, source)| (path.into(), source.to_owned())).collect_vec();
        ImportGraph::new(&files).find_cyclic_imports()
    };
    let root = ("lib.rs", "mod a; mod b; pub use a::*; pub use b::inner::B;");
    let (a, b) = (("a.rs", "use crate::B; pub struct A;"), ("b/mod.rs", "pub mod inner;"));
    assert_eq!(find_cycles(&[root, a, b, ("b/inner.rs", "pub struct B;")]), [""; 0]);
    assert_eq!(
        find_cycles(&[root, a, b, ("b/inner.rs", "pub struct B(crate::A);")]),
        ["a -> b", "b -> a"]
    );
    let parent = ("lib.rs", "mod a; struct Root(a::A);");
    assert_eq!(
        find_cycles(&[parent, ("a.rs", "use super::Root; pub struct A;")]),
        ["a -> self", "self -> a"]
    );
}
