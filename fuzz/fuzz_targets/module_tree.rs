#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_file("x_debug_tree_FULL_TENSORS.json", bytes);
});
