//! What the name of a file says about its directory, for run discovery.

use crate::msprobe::{Construct, Stacks};
use crate::reader::DumpFile;
use crate::registry::find_reader;
use crate::{monitor, statistic};
use dump_core::model::{CallKind, StringInterner};

/// The kind of a directory's files. A directory with several kinds has the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContentKind {
    #[default]
    NoTensors,
    /// Files that are saved tensors in the absence of any dump, and checkpoints beside one.
    PossibleCheckpoints,
    /// Array files that any program could have saved.
    GenericArrays,
    /// The files of msprobe's monitor_v2, which cover many iterations of one rank.
    RankLogs,
    DumpFiles,
}

pub fn classify_file_name(name: &str) -> ContentKind {
    let file = DumpFile { name, is_explicitly_selected: false };
    let Some(reader) = find_reader(&file) else { return ContentKind::NoTensors };
    if reader.may_be_checkpoint() {
        return ContentKind::PossibleCheckpoints;
    }
    if monitor::is_v2_file_name(name) {
        return ContentKind::RankLogs;
    }
    if statistic::may_be_training_log(name) {
        return ContentKind::GenericArrays;
    }
    let mut strings = StringInterner::default();
    match reader.parse_file_name(&file, strings.intern(name), &mut strings) {
        Some(record) if record.kind == CallKind::Standalone => ContentKind::GenericArrays,
        _ => ContentKind::DumpFiles,
    }
}

/// Whether `name` is that of a file which msprobe writes beside `dump.json`.
pub fn is_hook_metadata_file(name: &str) -> bool {
    [Stacks::FILE_NAME, Construct::FILE_NAME].contains(&name)
}
