//! The kinds of tensor that the monitor logs. Its first version names the kind in the file name, and
//! monitor_v2 in the `scope` column.

use dump_core::model::{CallKind, Phase, StringInterner, TensorRecord};
use dump_core::names;

/// The low bits of a record's `sequence` are its line number. The rest index [`KINDS`].
const LINE_NUMBER_BITS: u32 = 28;

/// The operator type, the `scope` in monitor_v2, the call kind and the phase of each kind, in the
/// order in which a step produces them.
const KINDS: [(&str, &str, CallKind, Phase); 10] = [
    ("actv", "forward", CallKind::Module, Phase::Forward),
    ("actv_grad", "backward", CallKind::Module, Phase::Backward),
    ("acc_grad", "acc_grad", CallKind::Gradient, Phase::Backward),
    ("grad_unreduced", "unreduced", CallKind::Gradient, Phase::Backward),
    ("grad_reduced", "reduced", CallKind::Gradient, Phase::Backward),
    ("param_origin", "param_origin", CallKind::Parameter, Phase::Optimizer),
    ("exp_avg", "exp_avg", CallKind::Parameter, Phase::Optimizer),
    ("exp_avg_sq", "exp_avg_sq", CallKind::Parameter, Phase::Optimizer),
    ("param_updated", "param_updated", CallKind::Parameter, Phase::Optimizer),
    // A collective's rows are aggregated over the step, so they have no position in it.
    ("comm", "comm", CallKind::Standalone, Phase::Optimizer),
];

/// The monitors of monitor_v2. Each writes its own files.
const V2_MONITORS: [&str; 5] = ["module", "weight_grad", "optimizer", "param", "cc"];

/// An index into [`KINDS`].
#[derive(Clone, Copy)]
pub(super) struct TensorKind(usize);

impl TensorKind {
    /// Parses a file name of the form `{kind}_{first_step}-{last_step}.csv`.
    pub fn from_file_name(file_name: &str) -> Option<Self> {
        let kind = strip_step_range(file_name, "_")?;
        KINDS.iter().position(|(name, ..)| name.eq_ignore_ascii_case(kind)).map(Self)
    }

    pub fn from_scope(scope: &str) -> Option<Self> {
        KINDS.iter().position(|(_, name, ..)| name.eq_ignore_ascii_case(scope)).map(Self)
    }

    /// Sets the fields of `record` that depend on the kind and on its `line_number`.
    pub fn apply_to(
        self,
        record: &mut TensorRecord,
        line_number: u64,
        strings: &mut StringInterner,
    ) {
        let (op_type, _, kind, phase) = KINDS[self.0];
        record.op_type = strings.intern(op_type);
        record.kind = kind;
        record.phase = if kind == CallKind::Standalone { None } else { Some(phase) };
        let line_number = line_number.min((1 << LINE_NUMBER_BITS) - 1) as u32;
        record.sequence = (self.0 as u32) << LINE_NUMBER_BITS | line_number;
    }
}

/// Whether `file_name` has the form `{monitor}_step{first_step}-{last_step}.csv`.
pub(crate) fn is_v2_file_name(file_name: &str) -> bool {
    let Some(monitor) = strip_step_range(file_name, "_step") else { return false };
    V2_MONITORS.iter().any(|name| name.eq_ignore_ascii_case(monitor))
}

/// Returns `first_step` from the name of a file of either version.
pub(super) fn parse_first_step(file_name: &str) -> Option<u32> {
    let (head, _) = file_name.split_once('-')?;
    head.rsplit(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Returns `prefix` from `{prefix}{separator}{first_step}-{last_step}.csv`.
fn strip_step_range<'a>(file_name: &'a str, separator: &str) -> Option<&'a str> {
    let (head, last_step) = names::strip_extension(file_name, "csv")?.split_once('-')?;
    let (prefix, first_step) = head.rsplit_once(separator)?;
    // A copy has a suffix after the last step, as in `actv_0-24 (1).csv`.
    if names::is_number(first_step) && last_step.starts_with(|c: char| c.is_ascii_digit()) {
        return Some(prefix);
    }
    None
}
