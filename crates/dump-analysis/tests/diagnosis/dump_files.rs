//! Derives reduced or altered dumps from recorded ones.

use crate::indexed_run::IndexedRun;
use dump_core::Stat;
use dump_core::model::{Io, Tensor};
use dump_testkit::{Dump, copy_dump, list_files};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const STATISTICS_HEADER: &str = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,\
                                 Data Type,Shape,Max Value,Min Value,L2Norm Value\n";

/// Changes the data bytes of input 0 of the call whose file paths contain `call_pattern`.
pub fn alter_first_input(dump: &Dump, call_pattern: &str, change_bytes: fn(&mut [u8])) {
    let files = list_files(dump.path());
    let mut paths = files.iter().map(|path| path.to_str().unwrap());
    let path =
        paths.find(|path| path.contains(call_pattern) && path.contains(".input.0.")).unwrap();
    let mut bytes = fs::read(dump.path().join(path)).unwrap();
    let data_offset = get_npy_data_offset(&bytes);
    change_bytes(&mut bytes[data_offset..]);
    dump.write_file(path, bytes);
}

fn get_npy_data_offset(bytes: &[u8]) -> usize {
    10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]))
}

/// Copies a kernel dump, with a `statistic.csv` in MindSpore's default columns in place of the
/// tensor files of each directory.
pub fn convert_to_statistics(root: &Path) -> Dump {
    let mut text_by_path = BTreeMap::<PathBuf, String>::new();
    for step in IndexedRun::open(root).load_steps() {
        for tensor in step.table.tensors().filter(|tensor| tensor.has_values()) {
            let path =
                PathBuf::from(step.get_directory(tensor.call()).format_file_path(tensor.file()));
            let bytes = fs::read(root.join(&path)).unwrap();
            let row = format_statistics_row(tensor, bytes.len() - get_npy_data_offset(&bytes));
            let entry = text_by_path.entry(path.with_file_name("statistic.csv"));
            entry.or_insert_with(|| STATISTICS_HEADER.to_owned()).push_str(&row);
        }
    }
    let dump = copy_dump(root, |path| !path.ends_with(".npy"));
    for (path, text) in text_by_path {
        dump.write_file(path.to_str().unwrap(), text);
    }
    dump
}

/// MindSpore writes six significant digits, and its statistics include the non-finite values.
fn format_statistics_row(tensor: Tensor<'_>, data_bytes: usize) -> String {
    let (call, non_finite) = (tensor.call(), tensor.infer_non_finite());
    let format_statistic = |statistic, is_infinite, infinity: f64| {
        if non_finite.nan {
            return "nan".to_owned();
        }
        // An extreme has no finite value if every element is the opposite infinity.
        let finite_value = tensor.stats.get(statistic).unwrap_or(-infinity);
        format!("{:.5e}", if is_infinite { infinity } else { finite_value })
    };
    format!(
        "{},{},0,0,{},{},{},{data_bytes},{},\"({})\",{},{},{},\n",
        call.op_type(),
        call.op_name(),
        tensor.timestamp_us.unwrap_or_default(),
        if tensor.io == Io::Input { "input" } else { "output" },
        tensor.slot,
        tensor.dtype.unwrap().name(),
        tensor.shape().unwrap().iter().join(","),
        format_statistic(Stat::Max, non_finite.pos_inf, f64::INFINITY),
        format_statistic(Stat::Min, non_finite.neg_inf, f64::NEG_INFINITY),
        format_statistic(Stat::L2, non_finite.has_inf(), f64::INFINITY),
    )
}
