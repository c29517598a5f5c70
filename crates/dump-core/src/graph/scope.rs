//! Derives the scope of a call in the model from its name.
//!
//! A scope is a path of cells, such as `network-Net/layers-CellList/3-Block`. It omits the prefixes
//! `Default`, `Gradients` and `recompute_`, so that all phases of a layer share a scope.

use crate::names::{RECOMPUTE_PREFIX, is_number};

const PHASE_PREFIXES: [&str; 3] = ["recompute", "Gradients", "Default"];

/// Splits `Conv2D-op12` or `Conv2D-op12_3` into `Conv2D` and the numbers that order it.
pub fn split_operator_number(name: &str) -> (&str, Option<(u64, u64)>) {
    let split = || {
        let (stem, tail) = name.rsplit_once("-op")?;
        let (number, offset) = tail.split_once('_').unwrap_or((tail, "0"));
        Some((stem, Some((number.parse().ok()?, offset.parse().ok()?))))
    };
    split().unwrap_or((name, None))
}

/// Removes the leading `recompute`, `Gradients` and `Default` components from `name`.
pub fn strip_phase_prefixes(mut name: &str) -> &str {
    let strip_component = |name, prefix| str::strip_prefix(name, prefix)?.strip_prefix(['/', '_']);
    while let Some(rest) = PHASE_PREFIXES.iter().find_map(|&prefix| strip_component(name, prefix)) {
        name = rest;
    }
    name
}

/// Appends the scope of a kernel to `scope`. In a file's name, `/` has become `_` or `--`.
pub fn append_kernel_scope(name: &str, op_type: &str, scope: &mut String) {
    if name.contains("--") && !name.contains('/') {
        return append_kernel_scope(&name.replace("--", "/"), op_type, scope);
    }
    let has_separators = name.contains('/');
    let name = strip_phase_prefixes(name);
    if has_separators {
        return scope.push_str(name.rsplit_once('/').map_or("", |(path, _)| path));
    }
    let stem = split_operator_number(name).0;
    let path = stem.strip_suffix(op_type).and_then(|path| path.strip_suffix('_'));
    let mut rest = path.or_else(|| Some(stem.rsplit_once('_')?.0)).unwrap_or_default();
    // A cell is `{attribute}-{Class}`. An attribute may contain `_`, but a class name rarely does
    // after its first character.
    while let Some(end) = rest.find('-').and_then(|dash| {
        let class = dash + 2;
        Some(class + rest.get(class..)?.find('_')?)
    }) {
        scope.extend([&rest[..end], "/"]);
        rest = &rest[end + 1..];
    }
    match rest.strip_prefix("Expand_") {
        Some(expanded) => scope.extend(["Expand/", expanded]),
        None => scope.push_str(rest),
    }
}

/// The first index of a list of cells in `scope`: 3 in `layers/3/attn` or `layers-CellList/3-Block`.
pub fn find_layer_index(scope: &str) -> Option<u32> {
    find_layer_list_and_index(scope).map(|(_, layer)| layer)
}

/// The scope of the first list of cells in `scope`, and the index in it.
pub fn find_layer_list_and_index(scope: &str) -> Option<(&str, u32)> {
    let mut start = 0;
    scope.split('/').find_map(|cell| {
        let list = &scope[..start];
        start += cell.len() + 1;
        let attribute = cell.split('-').next()?;
        if !is_number(attribute) {
            return None;
        }
        Some((list, attribute.parse().ok()?))
    })
}

/// Whether a kernel's name or scope is that of an operator which the compiler expanded into others.
pub fn is_expansion(name: &str) -> bool {
    name.starts_with("Expand/") || name.starts_with("Expand_")
}

/// Whether a kernel's name marks it for recomputation. Both of its executions have the mark.
pub fn is_recomputed(name: &str) -> bool {
    name.starts_with(RECOMPUTE_PREFIX)
}

/// Whether `scope` is `outer` or lies inside it.
pub fn is_within(scope: &str, outer: &str) -> bool {
    let rest = scope.strip_prefix(outer);
    outer.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
