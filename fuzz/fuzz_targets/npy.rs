#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for suffix in ["DefaultFormat.Float32", "DefaultFormat.bfloat16", "FRACTAL_NZ", "NC1HWC0"] {
        dumpscope_fuzz::read_file(
            &format!("Add.Add-op0.0.0.1612439563338020.output.0.{suffix}.npy"),
            bytes,
        );
    }
});
