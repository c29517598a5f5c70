//! Exact lookup of a name in the table.

use crate::function::Function;
use crate::name::{ParsedName, Stem};
use crate::spec::{OperatorSpec, operator};
use crate::table;
use std::sync::LazyLock;

static DEFAULT_SPEC: OperatorSpec = operator("", Function::Other);

/// Every alias, sorted by hash.
static INDEX: LazyLock<Vec<Alias>> = LazyLock::new(build_index);

/// The condition under which an alias applies. The more specific ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AliasScope {
    Distributed,
    InPlace,
    Global,
}

#[derive(Debug)]
struct Alias {
    hash: u64,
    scope: AliasScope,
    stem: Stem<'static>,
    is_gradient: bool,
    spec: &'static OperatorSpec,
    /// The hash of `spec.name`, or `hash` for a gradient kernel.
    canonical_hash: u64,
}

/// The result of a lookup.
pub(crate) struct Resolution {
    /// For a gradient kernel, the entry of the forward operator.
    pub spec: &'static OperatorSpec,
    pub is_gradient: bool,
    pub canonical_hash: u64,
}

pub(crate) fn resolve_name(name: &ParsedName<'_>) -> Resolution {
    let hash = name.stem.compute_hash();
    if let Some(alias) = find_alias(name, name.stem, hash) {
        let Alias { spec, is_gradient, canonical_hash, .. } = *alias;
        return Resolution { spec, is_gradient, canonical_hash };
    }
    let Some(forward) = name.stem.strip_gradient_suffix() else {
        return Resolution { spec: &DEFAULT_SPEC, is_gradient: false, canonical_hash: hash };
    };
    let alias = find_alias(name, forward, forward.compute_hash());
    let spec = alias.map_or(&DEFAULT_SPEC, |alias| alias.spec);
    Resolution { spec, is_gradient: true, canonical_hash: hash }
}

fn find_alias(name: &ParsedName<'_>, stem: Stem<'_>, hash: u64) -> Option<&'static Alias> {
    let start = INDEX.partition_point(|alias| alias.hash < hash);
    INDEX[start..].iter().take_while(|alias| alias.hash == hash).find(|alias| {
        let is_in_scope = match alias.scope {
            AliasScope::Distributed => name.is_distributed,
            AliasScope::InPlace => name.is_in_place,
            AliasScope::Global => true,
        };
        is_in_scope && alias.stem.matches(stem)
    })
}

fn build_index() -> Vec<Alias> {
    let mut index = Vec::new();
    for spec in table::iter_specs() {
        let name_hash = Stem(spec.name).compute_hash();
        let groups = [
            (std::slice::from_ref(&spec.name), AliasScope::Global, false),
            (spec.aliases, AliasScope::Global, false),
            (spec.in_place_aliases, AliasScope::InPlace, false),
            (spec.distributed_aliases, AliasScope::Distributed, false),
            (spec.gradient_aliases, AliasScope::Global, true),
        ];
        for (names, scope, is_gradient) in groups {
            for name in names {
                let stem = ParsedName::parse(name).stem;
                let hash = stem.compute_hash();
                // One operator may have several gradient kernels, which must stay distinct.
                let canonical_hash = if is_gradient { hash } else { name_hash };
                index.push(Alias { hash, scope, stem, is_gradient, spec, canonical_hash });
            }
        }
    }
    index.sort_by_key(|alias| (alias.hash, alias.scope));
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalized_aliases_are_unique() {
        let mut duplicates = Vec::new();
        for [first, second] in INDEX.array_windows() {
            if (first.hash, first.scope) == (second.hash, second.scope) {
                duplicates.push((first.stem.0, first.spec.name, second.spec.name));
            }
        }
        assert_eq!(duplicates, []);
    }

    #[test]
    fn canonical_names_have_no_affixes() {
        for spec in table::iter_specs() {
            assert_eq!(ParsedName::parse(spec.name).stem.0, spec.name);
        }
    }

    #[test]
    fn kernel_signatures_resolve_to_their_entry() {
        for spec in table::iter_specs() {
            for name in spec.kernels.iter().flat_map(|kernel| kernel.names) {
                assert_eq!(resolve_name(&ParsedName::parse(name)).spec.name, spec.name, "{name}");
            }
        }
    }
}
