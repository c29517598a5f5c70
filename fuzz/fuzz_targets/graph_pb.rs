#![no_main]

use dump_formats::graph::parse_pb;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = parse_pb(bytes).map(dumpscope_fuzz::check_graph);
});
