#![no_main]

use dump_core::config::{Device, Target, validate_dump_config};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for target in Device::ALL.map(Target::from).into_iter().chain([Target::Extract]) {
        let checked = validate_dump_config(bytes, target);
        assert_eq!(checked.config.is_some(), checked.errors.is_empty());
    }
});
