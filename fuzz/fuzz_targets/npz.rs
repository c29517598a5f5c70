#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_file("x.npz", bytes);
});
