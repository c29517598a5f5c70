//! The natural order of names.

use crate::support::create_seeded_config;
use dump_core::names::compare_naturally;
use proptest::prelude::*;

#[test]
fn numbers_sort_by_value() {
    let names =
        ["a", "a.2", "a0", "a01", "a1", "a1.b2", "a1.b10", "a2", "a100000000000000000000", "a_1"];
    assert!(names.is_sorted_by(|a, b| compare_naturally(a, b).is_lt()));
}

proptest! {
    #![proptest_config(create_seeded_config(500))]

    /// The standard library's sort may panic on any other comparison.
    #[test]
    fn the_order_is_total(mut names in prop::collection::vec("[a_./019]{0,5}", 0..12)) {
        names.sort_by(|a, b| compare_naturally(a, b));
        for (index, earlier) in names.iter().enumerate() {
            for later in &names[index..] {
                prop_assert_eq!(compare_naturally(earlier, later).is_lt(), earlier != later);
                prop_assert!(compare_naturally(later, earlier).is_ge());
            }
        }
    }
}
