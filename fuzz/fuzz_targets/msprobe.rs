#![no_main]

use dump_formats::msprobe::{Construct, Stacks};

const KEY: &str = "Functional.linear.0.forward";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_file("dump.json", bytes);
    _ = Stacks::parse(bytes).map(|stacks| stacks.get_frames(KEY).len());
    _ = Construct::parse(bytes).map(|construct| construct.get_nesting(KEY).micro_step);
});
