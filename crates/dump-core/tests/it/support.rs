//! Shared test settings.

use proptest::test_runner::{Config, RngSeed};

pub fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
