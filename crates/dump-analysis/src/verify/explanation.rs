//! Finds the cause and the extent of a mismatch from its wrong elements.

use super::findings::{BitField, CheckedResult, Extent, MismatchCause, WrongResult};
use super::steps::StepCache;
use dump_core::DType;
use dump_core::values::unravel_index;
use dump_graph::StepGraph;
use dump_ops::replay::{Deviation, Element};
use dump_store::Result;
use half::{bf16, f16};
use itertools::Itertools;

/// An error within a few bounds is some low bit's flip by chance.
const MIN_BIT_FLIP_RATIO: f64 = 4.0;
/// The wrong elements that are compared with the previous iteration.
const STALE_SAMPLE_COUNT: usize = 64;
/// The most significant digits of a reported factor.
const MAX_FACTOR_DIGITS: usize = 9;

pub(super) fn explain_mismatch(
    graph: &StepGraph<'_>,
    steps: &StepCache<'_>,
    result: CheckedResult,
) -> Result<WrongResult> {
    let (tensor, deviation) = (graph.get_tensor(result.tensor), &result.check.deviation);
    let (dtype, elements) = (tensor.declared_dtype.or(tensor.dtype), &deviation.wrong_elements[..]);
    let cause = if elements.iter().all(|element| element.dumped == 0.0) {
        MismatchCause::Zero
    } else if let Some(iteration) = find_stale_iteration(graph, steps, &result)? {
        MismatchCause::Stale { iteration }
    } else if let Some(dtype) = find_rounding_dtype(deviation, dtype) {
        MismatchCause::Rounded { dtype }
    } else {
        let (flip, factor) =
            (dtype.and_then(|dtype| find_bit_flip(elements, dtype)), find_factor(elements));
        // Many elements that are negated or doubled were scaled, although one bit shows it.
        let specific = if elements.len() == 1 { flip.or(factor) } else { factor.or(flip) };
        match (specific, result.check.narrow_accumulator) {
            (Some(cause), _) => cause,
            (None, Some(dtype)) => MismatchCause::NarrowAccumulation { dtype },
            _ if elements.iter().all(|element| !element.dumped.is_finite()) => {
                MismatchCause::NonFinite
            }
            _ => MismatchCause::Other {
                max_error: elements
                    .iter()
                    .map(|x| (x.dumped - x.expected).abs())
                    .fold(0.0, f64::max),
            },
        }
    };
    Ok(WrongResult { extent: find_extent(deviation, &result.shape), result, cause })
}

/// Returns the previous iteration if its tensor has the wrong values at the same indices.
fn find_stale_iteration(
    graph: &StepGraph<'_>,
    steps: &StepCache<'_>,
    result: &CheckedResult,
) -> Result<Option<u32>> {
    let Some(previous) = steps.load_previous(graph.step().id)? else { return Ok(None) };
    let (step, tensor) = (previous.step(), graph.get_tensor(result.tensor));
    let earlier =
        step.table.find_tensor(tensor.key()).filter(|earlier| earlier.shape() == tensor.shape());
    // An unreadable file is reported with its own step.
    let Some(Ok(reader)) = earlier.map(|earlier| graph.store().tensors.open_tensor(step, earlier))
    else {
        return Ok(None);
    };
    let (mut cursor, mut buffer) = (reader.create_cursor(), Vec::<f64>::new());
    let is_stale =
        result.check.deviation.wrong_elements.iter().take(STALE_SAMPLE_COUNT).all(|element| {
            let index = element.index as u64;
            index < cursor.element_count()
                && cursor
                    .read_values(index..index + 1, &mut buffer)
                    .is_ok_and(|values| values == [element.dumped])
        });
    Ok(if is_stale { step.id.iteration } else { None })
}

fn find_rounding_dtype(deviation: &Deviation, dtype: Option<DType>) -> Option<DType> {
    let own_epsilon = dtype?.get_float_limits()?.epsilon;
    [DType::BFloat16, DType::Float16, DType::Float32].into_iter().find(|&narrow| {
        narrow.get_float_limits().is_some_and(|limits| {
            let is_rounded = |x: &Element| {
                (x.dumped - x.expected).abs()
                    <= x.bound + limits.epsilon * x.expected.abs().max(limits.min_normal)
            };
            limits.epsilon > own_epsilon
                && deviation.fits_precision(narrow)
                && deviation.wrong_elements.iter().all(is_rounded)
        })
    })
}

/// Returns the bit whose flip corrects every one of `elements`.
fn find_bit_flip(elements: &[Element], dtype: DType) -> Option<MismatchCause> {
    let flip: fn(f64, u32) -> f64 = match dtype {
        DType::Float16 => |x, bit| f16::from_bits(f16::from_f64(x).to_bits() ^ 1 << bit).into(),
        DType::BFloat16 => |x, bit| bf16::from_bits(bf16::from_f64(x).to_bits() ^ 1 << bit).into(),
        DType::Float32 => |x, bit| f32::from_bits((x as f32).to_bits() ^ 1 << bit).into(),
        DType::Float64 => |x, bit| f64::from_bits(x.to_bits() ^ 1 << bit),
        _ => return None,
    };
    let width = dtype.bit_width() as u32;
    let is_corrected = |x: &Element, bit| {
        x.compute_error_ratio() > MIN_BIT_FLIP_RATIO
            && (flip(x.dumped, bit) - x.expected).abs() <= x.bound
    };
    let bit = (0..width).find(|&bit| elements.iter().all(|element| is_corrected(element, bit)))?;
    let fraction_width = -dtype.get_float_limits()?.epsilon.log2() as u32;
    let field = if bit == width - 1 {
        BitField::Sign
    } else if bit >= fraction_width {
        BitField::Exponent
    } else {
        BitField::Fraction
    };
    Some(MismatchCause::BitFlip { bit, field })
}

/// Returns the factor with the fewest digits that explains every one of `elements`.
fn find_factor(elements: &[Element]) -> Option<MismatchCause> {
    let (products, squares) = elements.iter().fold((0.0, 0.0), |(products, squares), x| {
        (products + x.dumped * x.expected, squares + x.expected * x.expected)
    });
    let estimate: f64 = products / squares;
    let mut roundings = (0..MAX_FACTOR_DIGITS)
        .filter_map(|digits| format!("{estimate:.digits$e}").parse::<f64>().ok());
    // The scaled value is rounded once more, and an exact result has no bound to cover that.
    let explains = |factor: f64, x: &Element| {
        (x.dumped - factor * x.expected).abs()
            <= factor.abs() * 1.5 * x.bound + f64::from(f32::EPSILON) * x.dumped.abs()
    };
    let factor = roundings.find(|&factor| {
        factor.is_finite() && factor != 1.0 && elements.iter().all(|x| explains(factor, x))
    })?;
    Some(MismatchCause::Scaled { factor })
}

fn find_extent(deviation: &Deviation, shape: &[u64]) -> Extent {
    let (count, total) = (deviation.wrong_count, deviation.decided_count);
    let indices = deviation.wrong_elements.iter().map(|element| element.index as u64);
    let width = shape.last().copied().unwrap_or(1);
    let find_range = |map: &dyn Fn(u64) -> u64| {
        indices.clone().map(map).minmax().into_option().unwrap_or_default()
    };
    let ((first_row, last_row), (first_column, last_column)) =
        (find_range(&|index| index / width), find_range(&|index| index % width));
    let (row_count, column_count) = (last_row + 1 - first_row, last_column + 1 - first_column);
    let locate = |row, column| unravel_index(row * width + column, shape);
    let locate_row = |row| unravel_index(row, &shape[..shape.len() - 1]);
    // Small elements may stay within their bounds, so more than half of an area is enough.
    let fills = |area: u64| 2 * count as u64 > area;
    let (examined_row_count, is_complete) =
        (total as u64 / width, deviation.wrong_elements.len() == count);
    if count == 1 {
        Extent::Element(locate(first_row, first_column))
    } else if count == total {
        Extent::All { count }
    } else if column_count < width
        && examined_row_count > 1
        && row_count > 1
        && fills(examined_row_count * column_count)
        && 2 * row_count > examined_row_count.min(indices.len() as u64 / column_count)
    {
        Extent::Columns { first: first_column, last: last_column }
    } else if !is_complete
        || !fills(row_count * column_count)
        || row_count * column_count >= total as u64
    {
        Extent::Scattered { count, total }
    } else if 2 * column_count > width && shape.len() > 1 {
        Extent::Rows { first: locate_row(first_row), last: locate_row(last_row) }
    } else {
        Extent::Tile { first: locate(first_row, first_column), last: locate(last_row, last_column) }
    }
}
