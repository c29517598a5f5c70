#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_file("Add.Default_Add-op0.2.7.1612439563338020", bytes);
    // The name of an FFTS+ thread's container.
    dumpscope_fuzz::read_file("Add.Default_Add-op0.2.7.1612439563338020.4.330.1.0", bytes);
});
