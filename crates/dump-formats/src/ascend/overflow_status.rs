//! Decodes an overflow record in its legacy, versioned or JSON form.

use dump_core::{ReadError, ReadErrorKind, message};
use itertools::Itertools;
use serde_json::Value;

/// The first four bytes of a versioned record.
const VERSIONED_MAGIC: [u8; 4] = [0x5a; 4];
/// Six `u32` fields, which include the version, the unit number and the data length.
const VERSIONED_HEADER_BYTES: usize = 24;

const AI_CORE_FLAGS: [(u64, &str); 6] = [
    (0x8, "the most negative integer was negated"),
    (0x10, "integer overflow"),
    (0x20, "floating-point overflow"),
    (0x80, "a negative float was converted to unsigned"),
    (0x100, "overflow in a conversion to float16"),
    (0x400, "overflow in the matrix accumulator"),
];
const ATOMIC_CAUSES: [&str; 5] =
    ["overflow", "underflow", "the source is NaN", "the destination is NaN", "both sides are NaN"];

/// A hardware unit in the legacy record. Indices count 64-bit words.
struct LegacyUnit {
    name: &'static str,
    /// The index of the model id, which the stream id and the task id follow.
    ids_index: usize,
    status_index: usize,
    describe_status: fn(u64) -> Option<String>,
}

const LEGACY_UNITS: [LegacyUnit; 3] = [
    LegacyUnit {
        name: "AI Core",
        ids_index: 32,
        status_index: 130,
        describe_status: describe_ai_core_status,
    },
    LegacyUnit {
        name: "DHA Atomic Add",
        ids_index: 0,
        status_index: 64,
        describe_status: |status| describe_atomic_code(status >> 8 & 0xff, 9),
    },
    LegacyUnit {
        name: "L2 Atomic Add",
        ids_index: 16,
        status_index: 96,
        describe_status: |status| describe_atomic_code(status >> 16 & 7, 1),
    },
];

/// For each unit number of the versioned record, its name and the index of its first status word.
const VERSIONED_UNITS: [(&str, usize); 4] = [("AIC", 10), ("AIV", 10), ("AICPU", 7), ("SDMA", 9)];

/// The overflow that one hardware unit reported.
pub(super) struct UnitReport {
    pub task: u64,
    pub stream: u64,
    pub description: String,
}

impl LegacyUnit {
    /// Returns `None` if `status` reports no overflow.
    fn build_report(&self, task: u64, stream: u64, status: u64) -> Option<UnitReport> {
        if status == 0 {
            return None;
        }
        let cause =
            (self.describe_status)(status).unwrap_or_else(|| "overflow of an unknown kind".into());
        let description = format!("{}: {cause} (status {status:#x})", self.name);
        Some(UnitReport { task, stream, description })
    }
}

pub(super) fn decode_binary_record(record: &[u8]) -> Result<Vec<UnitReport>, ReadError> {
    let reports = if record.starts_with(&VERSIONED_MAGIC) {
        decode_versioned_record(record)
    } else {
        decode_legacy_record(record)
    };
    reports.ok_or_else(|| {
        ReadError::corrupt(message!(
            "format.overflow.record_too_short",
            "%{size} bytes are too few for an overflow record",
            size = record.len()
        ))
    })
}

pub(super) fn decode_json_record(bytes: &[u8]) -> Result<Vec<UnitReport>, ReadError> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let json: Value = serde_json::from_str(&text).map_err(|error| {
        let kind = if error.is_eof() { ReadErrorKind::Truncated } else { ReadErrorKind::Corrupt };
        ReadError::new(
            kind,
            message!(
                "format.overflow.invalid_json",
                "not an overflow record: %{cause}",
                cause = error
            ),
        )
    })?;
    let parse_ids =
        |unit: &Value| Some((parse_integer(&unit["task_id"])?, parse_integer(&unit["stream_id"])?));
    let accelerator = &json["acc_list"];
    if let Some((task, stream)) = parse_ids(&accelerator["data"]) {
        let unit = &accelerator["acc_type"];
        let find_unit_name = || Some(VERSIONED_UNITS.get(unit.as_u64()? as usize)?.0);
        let name = unit.as_str().or_else(find_unit_name).unwrap_or("device");
        let status = &accelerator["data"]["status"];
        let status = status.as_array().map_or(std::slice::from_ref(status), Vec::as_slice);
        let status_words = status.iter().filter_map(parse_integer);
        return Ok(vec![build_versioned_report(name, task, stream, status_words)]);
    }
    if LEGACY_UNITS.iter().all(|unit| json.get(unit.name).is_none()) {
        return Err(ReadError::corrupt(message!(
            "format.overflow.missing_unit",
            "not an overflow record: expected \"AI Core\" or \"acc_list\""
        )));
    }
    let build_report = |unit: &LegacyUnit| {
        let (task, stream) = parse_ids(&json[unit.name])?;
        unit.build_report(task, stream, parse_integer(&json[unit.name]["status"])?)
    };
    Ok(LEGACY_UNITS.iter().filter_map(build_report).collect())
}

fn decode_legacy_record(record: &[u8]) -> Option<Vec<UnitReport>> {
    let words = decode_words(record);
    let mut reports = Vec::new();
    for unit in &LEGACY_UNITS {
        let status = *words.get(unit.status_index)?;
        let (stream, task) = (words[unit.ids_index + 1], words[unit.ids_index + 2]);
        reports.extend(unit.build_report(task, stream, status));
    }
    Some(reports)
}

fn decode_versioned_record(record: &[u8]) -> Option<Vec<UnitReport>> {
    let (header, data) = record.split_at_checked(VERSIONED_HEADER_BYTES)?;
    let get_field = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]) as usize;
    let (version, unit, length) = (get_field(1), get_field(3), get_field(5));
    let words = decode_words(data.get(..length)?);
    let (name, status_index) =
        VERSIONED_UNITS.get(unit).copied().unwrap_or(("device", words.len()));
    let status_word_count = if version >= 1 && unit <= 1 { 4 } else { 1 };
    let status_words = words.iter().skip(status_index).take(status_word_count).copied();
    let (stream, task) = (*words.get(1)?, *words.get(2)?);
    Some(vec![build_versioned_report(name, task, stream, status_words)])
}

fn decode_words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// Parses a JSON integer, or a string such as `"0x20"`.
fn parse_integer(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok())
}

/// The status bits of the versioned record are undocumented, so they are shown undecoded.
fn build_versioned_report(
    unit: &str,
    task: u64,
    stream: u64,
    status_words: impl Iterator<Item = u64>,
) -> UnitReport {
    let status = status_words.map(|word| format!("{word:#x}")).join(" ");
    let description = if status.is_empty() {
        format!("{unit}: overflow")
    } else {
        format!("{unit}: overflow (status {status})")
    };
    UnitReport { task, stream, description }
}

fn describe_ai_core_status(status: u64) -> Option<String> {
    let flags = AI_CORE_FLAGS.iter().filter(|(mask, _)| status & mask != 0);
    let causes = flags.map(|(_, cause)| cause).join(", ");
    if causes.is_empty() { None } else { Some(causes) }
}

/// `first_code` is the unit's code for the first of [`ATOMIC_CAUSES`].
fn describe_atomic_code(code: u64, first_code: u64) -> Option<String> {
    ATOMIC_CAUSES.get(code.checked_sub(first_code)? as usize).map(|&cause| cause.into())
}
