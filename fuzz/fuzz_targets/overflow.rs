#![no_main]

const FILE_NAME: &str = "Opdebug.Node_OpDebug.1.25.1612439563338025";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dumpscope_fuzz::read_file(FILE_NAME, bytes);
    dumpscope_fuzz::read_file(&format!("{FILE_NAME}.output.0.json"), bytes);
});
