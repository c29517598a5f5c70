#![no_main]

use dump_formats::graph::parse_execution_order;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = parse_execution_order(bytes).map(dumpscope_fuzz::check_graph);
});
