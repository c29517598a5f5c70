#![no_main]

use dump_formats::graph::parse_ir;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = parse_ir(bytes).map(dumpscope_fuzz::check_graph);
});
