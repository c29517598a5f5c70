//! The named tensors of a file that can contain several, and their conversion to records.

use crate::file_record::build_standalone_record;
use crate::read_context::ReadContext;
use crate::reader::DumpFile;
use crate::zip_archive::MAX_DEFLATE_RATIO;
use dump_core::model::{StatsFrom, TensorRecord};
use dump_core::names::compare_naturally;
use dump_core::values::TensorLayout;
use dump_core::{ReadError, message};

/// The largest number of tensors in one file.
pub(crate) const MAX_MEMBER_COUNT: usize = 100_000;
/// With a stride of 0, a few bytes represent any number of elements, and each takes time to read.
pub(crate) const MAX_EXPANDED_ELEMENTS: u64 = 1 << 30;

/// One tensor of a file.
pub(crate) struct Member {
    /// Empty if the tensor is the whole content of the file.
    pub name: String,
    pub layout: Result<TensorLayout, ReadError>,
}

/// Fails if a file with `member_count` members is at the limit.
pub(crate) fn check_member_capacity(member_count: usize) -> Result<(), ReadError> {
    if member_count < MAX_MEMBER_COUNT {
        return Ok(());
    }
    Err(ReadError::too_large(message!(
        "format.members.too_many",
        "the file exceeds the limit of %{limit} tensors",
        limit = MAX_MEMBER_COUNT
    )))
}

/// Sorts `members` by the natural order of their names if they are in lexicographic order. A writer
/// that sorts its keys, as JAX does, has discarded their order, and put `layer_10` before `layer_2`.
pub(crate) fn undo_lexicographic_order(members: &mut [Member]) {
    if members.is_sorted_by_key(|member| &member.name) {
        sort_naturally(members);
    }
}

pub(crate) fn sort_naturally(members: &mut [Member]) {
    members.sort_by(|a, b| compare_naturally(&a.name, &b.name));
}

/// The names and the position in the run that the records of one file get.
pub(crate) struct MemberNaming<'a> {
    /// The name of an unnamed member.
    pub file_label: &'a str,
    /// Whether `file_label` and a dot precede the name of each member.
    pub is_qualified: bool,
    pub iteration: Option<u32>,
    pub sequence: u32,
}

impl<'a> MemberNaming<'a> {
    /// The members of a selected file keep their own names, so that two such files can be compared.
    /// In a directory, other files can have members with the same names.
    pub fn from_stem(stem: &'a str, file: &DumpFile<'_>) -> Self {
        let is_qualified = !file.is_explicitly_selected;
        Self { file_label: stem, is_qualified, iteration: None, sequence: 0 }
    }

    pub fn format_name(&self, member_name: &str) -> String {
        match member_name {
            "" => self.file_label.to_owned(),
            name if self.is_qualified => format!("{}.{name}", self.file_label),
            name => name.to_owned(),
        }
    }
}

/// Adds a tensor to `context` for each readable member, and a record and an error for each other.
pub(crate) fn add_members(
    members: Vec<Member>,
    naming: &MemberNaming<'_>,
    file_bytes: u64,
    context: &mut ReadContext<'_>,
) {
    // Members can overlap, so the file's size alone does not bound the time to read them all.
    let element_limit =
        file_bytes.saturating_mul(MAX_DEFLATE_RATIO).saturating_add(MAX_EXPANDED_ELEMENTS);
    let mut remaining_elements = element_limit;
    for (member_index, Member { name, layout }) in (0..).zip(members) {
        let strings = &mut context.batch.strings;
        let record = TensorRecord {
            iteration: naming.iteration,
            sequence: naming.sequence,
            member_index,
            ..build_standalone_record(&naming.format_name(&name), context.source, strings)
        };
        let layout = layout.and_then(|layout| {
            remaining_elements = (remaining_elements.checked_sub(layout.element_count()))
                .ok_or_else(|| create_element_limit_error(element_limit))?;
            Ok(layout)
        });
        match layout {
            Ok(layout) => context.add_tensor(record, layout),
            Err(error) => {
                let record = TensorRecord { stats_from: StatsFrom::Unreadable, ..record };
                context.batch.records.push(record);
                context.add_error(if name.is_empty() {
                    error
                } else {
                    error.with_tensor_name(&name)
                });
            }
        }
    }
}

fn create_element_limit_error(limit: u64) -> ReadError {
    ReadError::too_large(message!(
        "format.members.too_many_elements",
        "the file's overlapping tensors exceed the limit of %{limit} elements in total",
        limit = limit
    ))
}
