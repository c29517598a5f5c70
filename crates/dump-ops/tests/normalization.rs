//! Properties of name normalization.

use dump_ops::{InputValue, Operator, normalize_name};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn only_whole_affixes_are_removed() {
    let cases = [
        ("aclnnInplaceAdd", "add"),
        ("torch.linalg.vector_norm", "vectornorm"),
        ("ForeachZeroInplace", "zero"),
        ("__rtruediv__", "truediv"),
        ("GetNext", "getnext"),
        ("__invert__", "invert"),
        ("__rshift__", "rshift"),
        ("__round__", "round"),
        ("Inplace", "inplace"),
        ("Ext", "ext"),
        ("", ""),
    ];
    for (name, expected) in cases {
        assert_eq!(normalize_name(name), expected, "{name}");
    }
}

/// Registered names, and random ones whose alphabet cannot spell an affix.
fn generate_stem() -> impl Strategy<Value = String> {
    prop_oneof!["add|matmul|layernorm|softmax|maskedfill", "[bdgkmqsuwz][bdgkmqsuwz0-9]{0,11}"]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(13), ..Config::with_cases(2048) })]

    #[test]
    fn spelling_variants_share_name_and_id(
        stem in generate_stem(),
        prefix in "(torch\\.)?(aclnn|PrimFunc_|_foreach_)?",
        in_place_prefix in "(Inplace|inplace_)?",
        suffix in "(Ext|_ext)?",
        in_place_suffix in "_?",
        styles in prop::collection::vec(any::<(bool, bool)>(), 12),
    ) {
        let mut name = format!("{prefix}{in_place_prefix}");
        for (character, (has_underscore, is_upper_case)) in stem.chars().zip(styles) {
            if has_underscore {
                name.push('_');
            }
            name.push(if is_upper_case { character.to_ascii_uppercase() } else { character });
        }
        name.push_str(&suffix);
        name.push_str(&in_place_suffix);

        let operator = Operator::from_kernel_name(&name);
        prop_assert_eq!(operator.id(), Operator::from_kernel_name(&stem).id());
        prop_assert_eq!(normalize_name(&name), stem);
        let is_in_place = !in_place_prefix.is_empty() || !in_place_suffix.is_empty();
        let access = operator.resolve_access(|_| InputValue::Missing);
        prop_assert_eq!(access.writes_input(0), is_in_place);
    }

    #[test]
    fn normalization_is_idempotent(name in "(_|__|\\.|aclnn|Inplace|Ext|Grad|i|r|add|\\PC){0,8}") {
        let normalized = normalize_name(&name);
        prop_assert_eq!(normalize_name(&normalized), normalized);
    }

    #[test]
    fn a_name_that_contains_an_alias_is_unregistered(
        before in "[qz]{0,3}",
        alias in "adam|conv|div|log|norm|sum",
        after in "[qz]{1,3}",
    ) {
        let operator = Operator::from_kernel_name(&format!("{before}{alias}{after}"));
        prop_assert_eq!(operator.name(), None);
        prop_assert_ne!(operator.id(), Operator::from_kernel_name(&alias).id());
    }
}
