#![no_main]

use std::io::{Cursor, Write};
use zip::{ZipWriter, write::SimpleFileOptions};

// The input is wrapped in a valid archive, so that mutations can change the length of the pickle.
libfuzzer_sys::fuzz_target!(|pickle: &[u8]| {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("x/data.pkl", pickle), ("x/data/0", &[0; 256])] {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    let file = archive.finish().unwrap().into_inner();
    for name in ["dump_tensor_data/x.pt", "step=0___dump_index=1___name=x.pt"] {
        dumpscope_fuzz::read_file(name, &file);
    }
});
