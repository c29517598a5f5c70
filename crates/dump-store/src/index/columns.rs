//! Maps each field of a [`TensorRecord`] to a column of integers.

use dump_core::model::{CallKind, Io, Phase, StatsFrom, Symbol, TensorRecord};
use dump_core::{DType, Stat};

/// The encoding of `None`.
const NULL: i64 = -1;

/// Converts one field between records and integers.
pub(super) struct Column {
    pub name: &'static str,
    /// The integers are small or similar. This is false for the bits of floats.
    pub is_delta_encoded: bool,
    pub gather: fn(&[TensorRecord], &mut Vec<i64>),
    pub scatter: fn(&mut [TensorRecord], &[i64]),
}

/// A field type with an integer encoding. `decode` receives only results of `encode`.
trait ColumnValue: Copy {
    fn encode(self) -> i64;
    fn decode(value: i64) -> Self;
}

impl<T: ColumnValue> ColumnValue for Option<T> {
    fn encode(self) -> i64 {
        self.map_or(NULL, T::encode)
    }

    fn decode(value: i64) -> Self {
        if value == NULL { None } else { Some(T::decode(value)) }
    }
}

macro_rules! implement_column_value {
    ($($type:ty: $encode:expr, $decode:expr;)*) => {$(
        impl ColumnValue for $type {
            #[inline]
            fn encode(self) -> i64 {
                ($encode)(self) as i64
            }

            #[inline]
            fn decode(value: i64) -> Self {
                ($decode)(value as u64)
            }
        }
    )*};
}

use std::convert::identity;
use {CallKind::*, Phase::*, StatsFrom::*};
implement_column_value! {
    bool: identity, |value| value != 0;
    u32: identity, |value| value as u32;
    u64: identity, identity;
    Symbol: Symbol::index, |value| Symbol::from_index(value as usize);
    Io: identity, |value| [Io::Input, Io::Output][value as usize];
    DType: identity, |value| DType::all().nth(value as usize).unwrap_or(DType::Bool);
    Phase: identity, |value| [Forward, Recomputed, Backward, Optimizer][value as usize];
    StatsFrom: identity, |value| [Computed, Reported, Pending, Unreadable][value as usize];
    CallKind: identity, |value| {
        [Operator, Module, Parameter, Gradient, Constant, Standalone][value as usize]
    };
}

macro_rules! define_columns {
    (
        [$($field:ident = $field_name:literal,)*]
        [$($count:ident = $count_name:literal,)*]
        [$($stat:ident = $stat_name:literal,)*]
    ) => {
        pub(super) const COLUMNS: &[Column] = &[
            $(Column {
                name: $field_name,
                is_delta_encoded: true,
                gather: |rows, values| {
                    values.extend(rows.iter().map(|row| row.$field.encode()));
                },
                scatter: |rows, values| {
                    for (row, &value) in rows.iter_mut().zip(values) {
                        row.$field = ColumnValue::decode(value);
                    }
                },
            },)*
            $(Column {
                name: $count_name,
                is_delta_encoded: true,
                gather: |rows, values| {
                    let counts = rows.iter().map(|row| row.stats.get_count(Stat::$count));
                    values.extend(counts.map(ColumnValue::encode));
                },
                scatter: |rows, values| {
                    for (row, &count) in rows.iter_mut().zip(values) {
                        if count != NULL {
                            row.stats.set(Stat::$count, count as u64 as f64);
                        }
                    }
                },
            },)*
            $(Column {
                name: $stat_name,
                is_delta_encoded: false,
                gather: |rows, values| {
                    values.extend(rows.iter().map(|row| row.stats.get_bits(Stat::$stat) as i64));
                },
                scatter: |rows, values| {
                    for (row, &bits) in rows.iter_mut().zip(values) {
                        row.stats.set_bits(Stat::$stat, bits as u64);
                    }
                },
            },)*
        ];

        // Fails to compile if `TensorRecord` has a field without a column.
        const _: fn(TensorRecord) = |TensorRecord { $($field: _,)* stats: _ }| {};
    };
}

// The order and the quoted names are part of the index format.
define_columns! {
    [
        source = "source", file = "file", kind = "kind", op_type = "op_type", op_name = "op_name",
        iteration = "iteration", task = "task", stream = "stream", timestamp_us = "timestamp_us",
        sequence = "sequence", phase = "phase", micro_step = "micro_step", arguments = "arguments",
        io = "io", slot = "slot", arg = "arg", item = "item", dtype = "dtype",
        declared_dtype = "declared", shape = "shape", format = "format", is_padded = "padded",
        byte_count = "bytes", checksum = "checksum", stats_from = "stats_from",
        member_index = "member_index", rounded_dtype = "rounded_dtype",
        requires_grad = "requires_grad",
    ]
    [
        Count = "Count", Nan = "Nan", PosInf = "PosInf", NegInf = "NegInf", Zero = "Zero",
        Negative = "Negative", Positive = "Positive",
    ]
    [
        Min = "Min", Max = "Max", Mean = "Mean", AbsMean = "AbsMean", L2 = "L2",
    ]
}
