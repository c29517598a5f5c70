//! Slices of a tensor, in NumPy's syntax.

use crate::message;
use crate::message::Message;
use itertools::Itertools;
use std::fmt;

/// The indices that a slice selects on one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub start: u64,
    pub step: i64,
    pub len: u64,
    /// False for a single index, which leaves no axis in the result.
    pub is_kept: bool,
}

impl Axis {
    pub fn index(index: u64) -> Self {
        Self { start: index, step: 1, len: 1, is_kept: false }
    }

    pub fn range(start: u64, len: u64) -> Self {
        Self { start, step: 1, len, is_kept: true }
    }

    /// Converts a `position` in the slice to an index on the tensor's axis.
    #[inline]
    pub fn get_index(self, position: u64) -> u64 {
        self.start.wrapping_add_signed(position as i64 * self.step)
    }
}

/// A slice that is malformed, or invalid for the tensor's shape.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.to_message())]
pub enum SliceError {
    Syntax(String),
    TooManyIndices { index_count: usize, ndim: usize },
    OutOfRange { index: i64, axis: usize, len: u64 },
    ZeroStep,
}

impl SliceError {
    pub fn to_message(&self) -> Message {
        match self {
            Self::Syntax(term) => message!(
                "core.slice_syntax",
                "“%{term}” is neither an index nor a range. Write a slice as in NumPy, such as \
                 0,:,2:5.",
                term = term
            ),
            Self::TooManyIndices { index_count: given, ndim } => message!(
                "core.slice_too_many_indices",
                "The slice has %{given} indices, but the tensor has %{ndim} dimensions.",
                given = given,
                ndim = ndim
            ),
            Self::OutOfRange { index, axis, len } => message!(
                "core.slice_index_out_of_range",
                "Index %{index} is out of range for axis %{axis}, which has size %{len}.",
                index = index,
                axis = axis,
                len = len
            ),
            Self::ZeroStep => {
                message!("core.slice_step_zero", "A slice's step cannot be zero.")
            }
        }
    }
}

/// A slice that is valid for a shape: one [`Axis`] for each dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection(pub Vec<Axis>);

impl Selection {
    pub fn all(shape: &[u64]) -> Self {
        Self(shape.iter().map(|&len| Axis::range(0, len)).collect())
    }

    /// Selects a block that starts at index zero and has at most `limit` elements.
    pub fn select_leading_block(shape: &[u64], limit: u64) -> Self {
        let mut selection = Self::all(shape);
        let batch_ndim = shape.len().saturating_sub(2);
        for (axis, &len) in shape[..batch_ndim].iter().enumerate() {
            if selection.element_count() > limit {
                selection.0[axis].len = 1;
                selection.0[axis].len = (limit / selection.element_count()).clamp(1, len);
            }
        }
        if selection.element_count() > limit {
            if let [rows, columns] = &mut selection.0[batch_ndim..] {
                columns.len = columns.len.min(limit.isqrt().max(limit / rows.len));
                rows.len = rows.len.min(limit / columns.len.max(1));
            } else if let [axis] = &mut selection.0[..] {
                axis.len = limit;
            }
        }
        selection
    }

    /// Parses a slice such as `0,:,2:5`, `[-1, ::2]` or `...,3` against a shape.
    ///
    /// ```
    /// use dump_core::values::Selection;
    /// let slice = Selection::parse("-1, ..., ::2", &[4, 3, 5]).unwrap();
    /// assert_eq!(slice.shape(), [3, 3]);
    /// ```
    pub fn parse(text: &str, shape: &[u64]) -> Result<Self, SliceError> {
        // Accept the full-width punctuation that Chinese input methods produce.
        let text = text.replace('，', ",").replace('：', ":");
        let text = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
        let text = text.trim().trim_end_matches(',');
        let mut terms: Vec<&str> =
            if text.is_empty() { vec![] } else { text.split(',').map(str::trim).collect() };
        let ellipsis_index = match terms.iter().position(|&term| term == "...") {
            Some(index) => {
                terms.remove(index);
                index
            }
            None => terms.len(),
        };
        let (given, ndim) = (terms.len(), shape.len());
        let omitted_count = ndim
            .checked_sub(given)
            .ok_or(SliceError::TooManyIndices { index_count: given, ndim })?;
        terms.splice(ellipsis_index..ellipsis_index, std::iter::repeat_n(":", omitted_count));
        let axes = terms.iter().zip(shape).enumerate();
        axes.map(|(axis, (term, &len))| parse_axis(term, axis, len)).try_collect().map(Self)
    }

    /// The shape of the result.
    pub fn shape(&self) -> Vec<u64> {
        self.0.iter().filter(|axis| axis.is_kept).map(|axis| axis.len).collect()
    }

    pub fn element_count(&self) -> u64 {
        self.0.iter().map(|axis| axis.len).product()
    }
}

fn parse_axis(term: &str, axis: usize, len: u64) -> Result<Axis, SliceError> {
    let create_syntax_error = || SliceError::Syntax(term.to_owned());
    let parse_bound = |text: &str| match text.trim() {
        "" => Ok(None),
        digits => digits.parse::<i64>().map(Some).map_err(|_| create_syntax_error()),
    };
    let size = len as i64;
    let resolve_negative = |index: i64| if index < 0 { index + size } else { index };
    let (start, stop, step) =
        match term.split(':').map(parse_bound).try_collect::<_, Vec<_>, _>()?[..] {
            [Some(index)] if (0..size).contains(&resolve_negative(index)) => {
                return Ok(Axis::index(resolve_negative(index) as u64));
            }
            [Some(index)] => return Err(SliceError::OutOfRange { index, axis, len }),
            [_, _, Some(0)] => return Err(SliceError::ZeroStep),
            [start, stop] => (start, stop, 1),
            [start, stop, step] => (start, stop, step.unwrap_or(1).clamp(-size - 1, size + 1)),
            _ => return Err(create_syntax_error()),
        };
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let clamp = |index: i64| resolve_negative(index).clamp(low, high);
    let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
    let distance = ((stop - start) * step.signum()).max(0) as u64;
    let len = distance.div_ceil(step.unsigned_abs());
    Ok(Axis {
        start: start.max(0) as u64,
        step: if len > 1 { step } else { 1 },
        len,
        is_kept: true,
    })
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_axis = |axis: &Axis| match (axis.start, axis.step) {
            (start, _) if !axis.is_kept => start.to_string(),
            (start, 1) => format!("{start}:{}", start + axis.len),
            (start, step) => match axis.get_index(axis.len - 1).checked_add_signed(step.signum()) {
                Some(stop) => format!("{start}:{stop}:{step}"),
                None => format!("{start}::{step}"),
            },
        };
        f.write_str(&self.0.iter().map(format_axis).join(","))
    }
}
