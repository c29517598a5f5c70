//! Groups the calls of a step by the line of Python that made them.

use dump_analysis::health::find_result_health;
use dump_api::{RecordedLine, SourceFile, SourceListing};
use dump_core::model::{CallKind, CallTable, Phase};
use dump_graph::StepStructure;
use std::collections::BTreeMap;

pub fn build_source_listing(table: &CallTable, structure: &StepStructure) -> SourceListing {
    let mut files = BTreeMap::<&str, BTreeMap<u32, RecordedLine>>::new();
    let mut unlocated_call_count = 0;
    for call in table.calls() {
        let Some(frame) = structure.get_reliable_line(call) else {
            unlocated_call_count +=
                u64::from(matches!(call.kind(), CallKind::Operator | CallKind::Module));
            continue;
        };
        let line = files.entry(&frame.file).or_default().entry(frame.line).or_insert_with(|| {
            RecordedLine { line: frame.line, code: frame.code.clone(), ..RecordedLine::default() }
        });
        line.call_count += 1;
        if structure.get_phase(call) == Some(Phase::Backward) {
            line.backward = line.backward.max(find_result_health(call));
            continue;
        }
        line.forward = line.forward.max(find_result_health(call));
        if line.op_types.iter().all(|op_type| op_type != call.op_type()) {
            line.op_types.push(call.op_type().to_owned());
        }
    }
    let files = files.into_iter().map(|(path, lines)| SourceFile {
        path: path.to_owned(),
        lines: lines.into_values().collect(),
    });
    SourceListing {
        files: files.collect(),
        unlocated_call_count,
        file_errors: structure.list_errors(),
    }
}
