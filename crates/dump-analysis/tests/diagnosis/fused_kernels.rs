//! Origins inside the fused kernels of a real training job.

use crate::dump_files::convert_to_statistics;
use crate::indexed_run::{IndexedRun, diagnose_path};
use crate::report::{get_cause, summarize_verdict};
use dump_testkit::unpack_fused_dumps;

/// Each dump, the start of its cause, and a part of its source line.
const EXPECTED_ANSWERS: [(&str, &str, &str); 3] = [
    ("offset", "Log took the logarithm of a negative number", "ops.log"),
    ("gain", "Mul overflowed float32", "square"),
    ("floor", "RealDiv", "ops.sqrt"),
];

#[test]
fn a_healthy_run_is_clean_and_has_no_file_errors() {
    let run = IndexedRun::open(&unpack_fused_dumps().join("healthy"));
    assert_eq!((&*summarize_verdict(&run.diagnose()), run.count_file_errors()), ("clean", 0));
}

#[test]
fn the_inner_operator_gives_the_cause_and_the_line() {
    for (name, cause, code) in EXPECTED_ANSWERS {
        let path = unpack_fused_dumps().join(name);
        let statistics = convert_to_statistics(&path);
        for (path, is_confirmed) in [(&*path, true), (statistics.path(), false)] {
            let report = diagnose_path(path);
            assert!(summarize_verdict(&report).starts_with("r0-i1 GraphKernel_"), "{report}");
            let actual_cause = get_cause(&report);
            assert!(actual_cause.starts_with(cause), "{name}: {actual_cause}");
            assert_eq!(actual_cause.contains("inferred"), !is_confirmed, "{name}: {actual_cause}");
            let source = &report["origin"]["source"];
            assert!(source["code"].as_str().unwrap().contains(code), "{name}: {source}");
        }
    }
}
