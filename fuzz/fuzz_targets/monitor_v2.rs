#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_appendable_file("module_step0-2.csv", bytes);
});
