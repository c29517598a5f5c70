//! Call attributes that MindSpore's layout cannot store, such as the arguments of an msprobe call.
//!
//! An extraction writes them to a JSON Lines file next to the tensors.

use super::interner::{StringInterner, Symbol};
use super::record::TensorRecord;
use super::view::Tensor;
use crate::call_attributes::{CallKind, Phase};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The attributes of one tensor besides its name and values. The field names are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExtractionMetadata {
    /// Identifies the tensor: an extraction assigns each one a unique timestamp.
    timestamp: u64,
    kind: CallKind,
    phase: Option<Phase>,
    micro_step: Option<u32>,
    /// The slot in the source dump, where the items of a list share one.
    slot: u32,
    arg: Option<String>,
    item: Option<String>,
    /// The call's non-tensor arguments. Only its first tensor has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Value>,
}

impl ExtractionMetadata {
    pub const FILE_NAME: &'static str = "dumpscope-notes.jsonl";

    /// Returns the metadata of a tensor written with `timestamp`, or `None` if its file name
    /// suffices.
    pub fn from_tensor(tensor: Tensor<'_>, timestamp: u64, is_first_of_call: bool) -> Option<Self> {
        let TensorRecord { kind, phase, micro_step, slot, .. } = *tensor;
        let [arg, item] = [tensor.arg(), tensor.item()].map(|text| text.map(str::to_owned));
        let mut arguments: Option<Value> = None;
        if is_first_of_call && let Some(json) = tensor.call().arguments() {
            arguments = serde_json::from_str(json).ok();
        }
        if phase.is_none() && arg.is_none() && item.is_none() && arguments.is_none() {
            return None;
        }
        Some(Self { timestamp, kind, phase, micro_step, slot, arg, item, arguments })
    }

    /// Converts the metadata to a placeholder record of the file `source`, which assembly removes.
    pub fn into_record(self, source: Symbol, interner: &mut StringInterner) -> TensorRecord {
        let Self { timestamp, kind, phase, micro_step, slot, arg, item, arguments } = self;
        let strings = [arg, item, arguments.map(|json| json.to_string())];
        let [arg, item, arguments] = strings.map(|string| Some(interner.intern(&string?)));
        let record = TensorRecord {
            timestamp_us: Some(timestamp),
            ..TensorRecord::new(source, source, source)
        };
        TensorRecord { kind, phase, micro_step, slot, arg, item, arguments, ..record }
    }
}

/// The metadata records of a directory, by timestamp.
pub(super) struct MetadataIndex(HashMap<Option<u64>, TensorRecord>);

impl MetadataIndex {
    /// Removes the metadata records from `records`. Returns `None` if the directory has no
    /// metadata file, which is the usual case.
    pub fn extract_from(records: &mut Vec<TensorRecord>, strings: &StringInterner) -> Option<Self> {
        let source = strings.find_symbol(ExtractionMetadata::FILE_NAME)?;
        let metadata = records.extract_if(.., |record| record.source == source);
        Some(Self(metadata.map(|record| (record.timestamp_us, record)).collect()))
    }

    pub fn apply_to(&self, record: &mut TensorRecord) {
        if let Some(&TensorRecord { kind, phase, micro_step, slot, arg, item, arguments, .. }) =
            self.0.get(&record.timestamp_us)
        {
            *record =
                TensorRecord { kind, phase, micro_step, slot, arg, item, arguments, ..*record };
        }
    }
}
