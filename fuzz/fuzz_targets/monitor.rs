#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_appendable_file("actv_0-24.csv", bytes);
    dumpscope_fuzz::read_file("grad_reduced_0-24.csv", bytes);
});
