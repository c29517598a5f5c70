//! Property tests: recorded dumps, cut at random points, never pass and show no false origin.

use crate::verdicts::{
    assert_success, check_path, compare_exactly, diagnose_path, get_diagnosis, parse_tensor_path,
};
use dump_api::OriginCategory;
use dump_engine::Status;
use dump_testkit::{Dump, copy_dump, get_shared_path, list_files, unpack_demo_dumps};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
enum Cut {
    /// Removes the tensor files from one on, in order of time, as killing the job would.
    AfterFile(Index),
    RemoveFile(Index),
    /// Removes the directory of one iteration of one rank.
    RemoveStep(Index),
    /// Keeps a proper prefix of the bytes of one file.
    TruncateFile(Index, Index),
}

fn generate_cut() -> impl Strategy<Value = Cut> {
    prop_oneof![
        2 => any::<Index>().prop_map(Cut::AfterFile),
        1 => any::<Index>().prop_map(Cut::RemoveFile),
        1 => any::<Index>().prop_map(Cut::RemoveStep),
        1 => any::<(Index, Index)>().prop_map(|(file, end)| Cut::TruncateFile(file, end)),
    ]
}

/// Returns a part of a healthy dump that msprobe recorded: `pipeline` or `monitor`.
fn get_msprobe_dump(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

fn list_files_with_suffix(run: &Path, suffix: &str) -> Vec<PathBuf> {
    list_files(run).into_iter().filter(|file| file.to_str().unwrap().ends_with(suffix)).collect()
}

/// Keeps a proper prefix of `file`, which also lacks more than trailing white space.
fn truncate_file(file: &Path, end: Index) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..end.index(bytes.trim_ascii_end().len())]).unwrap();
}

fn cut_kernel_dump(run: &Path, cut: &Cut) -> Dump {
    let dump = copy_dump(run, |_| true);
    let mut files = list_files_with_suffix(dump.path(), ".npy");
    files.sort_by_key(|file| parse_tensor_path(file.to_str().unwrap()).unwrap().1);
    match *cut {
        Cut::AfterFile(index) => {
            for file in &files[1 + index.index(files.len() - 1)..] {
                fs::remove_file(file).unwrap();
                // The directory of an iteration that did not begin does not exist.
                _ = fs::remove_dir(file.parent().unwrap());
            }
        }
        Cut::RemoveFile(index) => fs::remove_file(index.get(&files)).unwrap(),
        Cut::RemoveStep(index) => fs::remove_dir_all(index.get(&files).parent().unwrap()).unwrap(),
        Cut::TruncateFile(index, end) => truncate_file(index.get(&files), end),
    }
    dump
}

/// Asserts that no command passes `cut`, a part of the healthy run `whole`, or finds a fault in it.
fn assert_all_incomplete(cut: &Path, whole: &Path) {
    let answers = [diagnose_path(cut), check_path(cut, &["overflow"]), compare_exactly(cut, whole)];
    let mut statuses = answers.iter().map(|(status, _)| *status);
    assert!(statuses.all(|status| status == Status::Incomplete), "{answers:#?}");
}

fn assert_all_succeed(run: &Path) {
    assert_success(diagnose_path(run));
    assert_success(check_path(run, &["overflow"]));
    assert_success(compare_exactly(run, run));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cut_healthy_kernel_dump_is_incomplete(cut in generate_cut()) {
        let healthy = unpack_demo_dumps().join("healthy");
        assert_all_incomplete(cut_kernel_dump(&healthy, &cut).path(), &healthy);
    }

    #[test]
    fn a_cut_faulty_dump_has_its_own_origin_or_none(
        cut in generate_cut(),
        name in prop::sample::select(["nan", "multi-rank"].as_slice()),
    ) {
        let run = unpack_demo_dumps().join(name);
        let expected = get_diagnosis(&run).1.verdict.origin.unwrap().location;
        let (status, diagnosis) = get_diagnosis(cut_kernel_dump(&run, &cut).path());
        prop_assert_ne!(status, Status::Success);
        if let Some(origin) = diagnosis.verdict.origin {
            let is_attributed_to_missing_data =
                matches!(origin.category, OriginCategory::Earlier | OriginCategory::Undumped);
            let is_expected = (&origin.location.op_name, origin.location.step_id)
                == (&expected.op_name, expected.step_id);
            prop_assert!(
                is_expected || is_attributed_to_missing_data || origin.is_uncertain,
                "{origin:?}"
            );
        }
    }

    #[test]
    fn a_pipeline_without_a_rank_a_step_or_the_end_of_a_json_file_is_incomplete(
        cut_kind in 0..3,
        (index, end) in any::<(Index, Index)>(),
    ) {
        let whole = get_msprobe_dump("pipeline");
        let dump = copy_dump(&whole, |_| true);
        let files = list_files_with_suffix(dump.path(), "/dump.json");
        let step_directory = index.get(&files).parent().unwrap();
        match cut_kind {
            0 => truncate_file(index.get(&files), end),
            1 => fs::remove_dir_all(step_directory).unwrap(),
            _ => {
                let directories = files.iter().map(|file| file.parent().unwrap());
                for directory in directories {
                    if directory.file_name() == step_directory.file_name() {
                        fs::remove_dir_all(directory).unwrap();
                    }
                }
            }
        }
        assert_all_incomplete(dump.path(), &whole);
    }

    #[test]
    fn a_monitor_without_the_end_of_a_csv_file_is_incomplete(
        (index, end) in any::<(Index, Index)>(),
        is_cut_between_lines in any::<bool>(),
    ) {
        let whole = get_msprobe_dump("monitor");
        let dump = copy_dump(&whole, |_| true);
        let file = index.get(&list_files_with_suffix(dump.path(), ".csv")).clone();
        if is_cut_between_lines {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split_inclusive('\n').collect_vec();
            // The header and the rows of one step remain, which show what a step should have.
            let min_line_count = lines.len() / 2;
            let line_count = min_line_count + end.index(lines.len() - min_line_count);
            fs::write(&file, lines[..line_count].concat()).unwrap();
        } else {
            let text = fs::read(&file).unwrap();
            let min_length = text.len() / 2;
            let length = min_length + end.index(text.trim_ascii_end().len() - min_length);
            fs::write(&file, &text[..length]).unwrap();
        }
        assert_all_incomplete(dump.path(), &whole);
    }
}

#[test]
fn the_uncut_dumps_pass() {
    assert_all_succeed(&unpack_demo_dumps().join("healthy"));
    for name in ["pipeline", "monitor"] {
        assert_all_succeed(&get_msprobe_dump(name));
    }
}

#[test]
#[ignore = "reads ../shared"]
fn every_healthy_reference_dump_passes() {
    let names = "rerun perturbed control-flow loss-scale absorbed-nan precision/float16 \
        old-version/2.0.0 old-version/2.10.0 monitor/healthy msprobe/pytorch-tensor-healthy \
        msprobe/pytorch-statistics-healthy msprobe/mindspore-tensor-healthy";
    for name in names.split_whitespace() {
        assert_all_succeed(&get_shared_path("dumps").join(name));
    }
}
