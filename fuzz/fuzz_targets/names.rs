#![no_main]

use dump_formats::{content, directories};

libfuzzer_sys::fuzz_target!(|path: &str| {
    let components: Vec<&str> = path.split('/').collect();
    _ = (
        directories::match_layout(&components),
        directories::infer_coordinates(&components),
        directories::is_graph_metadata_directory(&components),
        directories::match_rank_directory(&components),
        directories::is_layout_component(path),
        content::classify_file_name(path),
    );
    // A raw file takes its dtype and shape from its name, and an npy file its layout.
    dumpscope_fuzz::read_file(path, &[0; 1024]);
    dumpscope_fuzz::read_file(path, include_bytes!("../seeds/npy/float32"));
});
