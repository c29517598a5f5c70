#![no_main]

use dump_core::names::FileNameMapping;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mapping = FileNameMapping::parse(bytes);
    for name in ["1.npy", "2.output.0.npy"] {
        mapping
            .find_original_name(name)
            .inspect(|original| dumpscope_fuzz::read_file(original, &[0; 64]));
    }
});
