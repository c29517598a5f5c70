//! How a reference kernel reads the arguments of a call.
//!
//! An argument is found by its position, or else by one of its names, which are separated by
//! spaces. The first name appears in reports.

use super::recorded_call::{RecordedCall, Unsupported, Value, list_leaves};
use crate::array::arithmetic::{constant, map};
use crate::array::node::Array;
use crate::array::precision::Bounded;
use dump_core::DType;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// The position of an argument that only has a name.
pub const NAMED: usize = usize::MAX;
/// The relative error of a number in a graph file, which prints six digits.
const PRINTED_NUMBER_ERROR: f64 = 5e-6;
/// No axis is longer, so a larger setting is not an index or a length.
const MAX_INTEGER: f64 = (1u64 << 40) as f64;

pub type Result<T> = std::result::Result<T, Unsupported>;
/// The expected outputs by slot. An output that is invalid or absent is not checked.
pub type Outputs = Result<Vec<Array>>;

/// Fails with [`Unsupported::UnknownVariant`] unless `condition` holds.
pub fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Unsupported::UnknownVariant) }
}

/// Converts `index`, which counts from the end if it is negative, to an index below `length`.
pub fn normalize_index(index: i64, length: usize) -> Result<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    require((0..length as i64).contains(&index))?;
    Ok(index as usize)
}

pub fn convert_length(value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| Unsupported::UnknownVariant)
}

/// What a kernel states besides its outputs.
#[derive(Default)]
pub struct Notes {
    /// Further pairs of a dumped tensor and an acceptable value for it.
    pub expectations: Vec<(Array, Array)>,
    /// The intermediate results whose gradients a backward record may hold.
    pub intermediates: Vec<Array>,
    /// Whether the kernel relies on a convention that the dump cannot confirm.
    pub has_assumption: bool,
    /// Whether every rank of a collective has the same result.
    pub is_replicated: bool,
    /// Whether an API was called with `inplace=True`.
    pub is_in_place: bool,
    pub read_positions: BTreeSet<usize>,
    /// The first name of each argument that the kernel looked up by its position.
    pub position_names: BTreeMap<usize, &'static str>,
    pub read_names: BTreeSet<&'static str>,
}

pub struct Arguments<'a> {
    pub call: &'a RecordedCall,
    pub notes: RefCell<Notes>,
}

impl<'a> Arguments<'a> {
    pub fn new(call: &'a RecordedCall) -> Self {
        Self { call, notes: RefCell::default() }
    }

    pub fn is_kernel(&self) -> bool {
        self.call.namespace.is_none()
    }

    pub fn is_in_namespace(&self, namespace: &str) -> bool {
        self.call.namespace.as_deref() == Some(namespace)
    }

    /// Whether an absent setting has its default. Graph files hold the settings of a kernel, and
    /// no file holds those that a primitive was constructed with.
    pub fn has_defaults(&self) -> bool {
        !self.is_kernel() && !self.is_in_namespace("Primitive")
    }

    /// Returns the argument, including an explicit `None`, and marks it as read.
    fn look_up(&self, position: usize, names: &'static str) -> Option<&'a Value> {
        let mut notes = self.notes.borrow_mut();
        notes.read_positions.insert(position);
        notes.position_names.insert(position, names.split_once(' ').map_or(names, |pair| pair.0));
        notes.read_names.extend(names.split(' '));
        let find_named = |name: &str| self.call.named.iter().find(|(key, _)| key == name);
        match self.call.positional.get(position) {
            by_position @ (None | Some(Value::None | Value::Unknown)) => {
                names.split(' ').find_map(find_named).map(|(_, value)| value).or(by_position)
            }
            by_position => by_position,
        }
    }

    /// Returns an argument that some forms of the operator do not have.
    pub fn find(&self, position: usize, names: &'static str) -> Result<Option<&'a Value>> {
        match self.look_up(position, names) {
            Some(Value::Unknown) => Err(report_missing(names)),
            Some(Value::None) => Ok(None),
            value => Ok(value),
        }
    }

    /// Returns a setting that every form has. `None` means that it has its default.
    pub fn find_setting(&self, position: usize, names: &'static str) -> Result<Option<&'a Value>> {
        if !self.has_defaults() && self.look_up(position, names).is_none() {
            return Err(report_missing(names));
        }
        self.find(position, names)
    }

    /// Marks an argument that does not affect the values of the result.
    pub fn ignore(&self, position: usize, names: &'static str) {
        self.look_up(position, names);
    }

    /// Notes the flag `inplace`, which affects only the backward record.
    pub fn read_in_place_flag(&self, position: usize) {
        if let Some(Value::Number(1.0)) = self.look_up(position, "inplace") {
            self.notes.borrow_mut().is_in_place = true;
        }
    }

    /// Marks the positional arguments from `position` on as not affecting the result.
    pub fn ignore_from(&self, position: usize) {
        self.notes.borrow_mut().read_positions.extend(position..self.call.positional.len());
    }

    /// Fails unless the argument is absent, `None`, 0 or false.
    pub fn reject(&self, position: usize, names: &'static str) -> Result<()> {
        require(self.find_number(position, names)?.is_none_or(|value| value == 0.0))
    }

    pub fn get_input(&self) -> Result<Array> {
        self.get_tensor(0, "input x input_x self")
    }

    pub fn get_other(&self) -> Result<Array> {
        self.get_tensor(1, "other y exponent")
    }

    pub fn get_tensor(&self, position: usize, names: &'static str) -> Result<Array> {
        self.find_tensor(position, names)?.ok_or(report_missing(names))
    }

    /// Returns the first `N` arguments, which are tensors or numbers.
    pub fn get_tensors<const N: usize>(&self, names: [&'static str; N]) -> Result<[Array; N]> {
        let tensors = names.iter().enumerate().map(|(index, names)| self.get_tensor(index, names));
        tensors.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| Unsupported::UnknownVariant)
    }

    /// Returns a tensor or a number.
    pub fn find_tensor(&self, position: usize, names: &'static str) -> Result<Option<Array>> {
        self.find(position, names)?.map(|value| self.convert_to_array(value)).transpose()
    }

    /// Returns a numeric setting as an operand.
    pub fn get_scalar(&self, position: usize, names: &'static str, default: f64) -> Result<Array> {
        let value = self.find_setting(position, names)?;
        value.map_or(Ok(constant(default)), |value| self.convert_to_array(value))
    }

    pub fn convert_to_array(&self, value: &Value) -> Result<Array> {
        match *value {
            Value::Tensor(ref array) => Ok(array.clone()),
            Value::Number(number) if self.is_kernel() && is_rounded_in_print(number) => {
                let bound = PRINTED_NUMBER_ERROR * number.abs();
                let widen = move |_: &_, x: Bounded| Bounded { bound: x.bound + bound, ..x };
                Ok(map(&constant(number), widen).build_detached())
            }
            Value::Number(number) => Ok(constant(number)),
            Value::Unknown => Err(report_missing("input")),
            _ => Err(Unsupported::UnknownVariant),
        }
    }

    /// Returns the tensors of a list in slot 0, or of all but the last `setting_count` slots.
    pub fn get_list(&self, setting_count: usize) -> Result<(Vec<Array>, usize)> {
        let values = match self.find(0, "tensors inputs")? {
            Some(Value::List(items)) => {
                return Ok((
                    items.iter().map(|x| self.convert_to_array(x)).collect::<Result<_>>()?,
                    1,
                ));
            }
            _ => &self.call.positional[..self.call.positional.len().saturating_sub(setting_count)],
        };
        self.notes.borrow_mut().read_positions.extend(0..values.len());
        Ok((values.iter().map(|x| self.convert_to_array(x)).collect::<Result<_>>()?, values.len()))
    }

    pub fn find_number(&self, position: usize, names: &'static str) -> Result<Option<f64>> {
        self.find(position, names)?.map(convert_to_number).transpose()
    }

    pub fn get_number(&self, position: usize, names: &'static str, default: f64) -> Result<f64> {
        self.find_setting(position, names)?.map_or(Ok(default), convert_to_number)
    }

    pub fn get_flag(&self, position: usize, names: &'static str, default: bool) -> Result<bool> {
        Ok(self.get_number(position, names, default.into())? != 0.0)
    }

    /// Returns an integer that has no default.
    pub fn get_integer(&self, position: usize, names: &'static str) -> Result<i64> {
        convert_to_integer(self.find_number(position, names)?.ok_or(report_missing(names))?)
    }

    /// Returns an integer or a list of them. `None` means that the setting has its default.
    pub fn find_integers(&self, position: usize, names: &'static str) -> Result<Option<Vec<i64>>> {
        self.find_setting(position, names)?.map(convert_to_integers).transpose()
    }

    pub fn get_integers(&self, position: usize, names: &'static str) -> Result<Vec<i64>> {
        self.find_integers(position, names)?.ok_or(report_missing(names))
    }

    /// Returns a list of integers that an API also accepts as separate arguments.
    pub fn get_variadic_integers(&self, position: usize, names: &'static str) -> Result<Vec<i64>> {
        let mut integers = self.get_integers(position, names)?;
        for position in position + 1..self.call.positional.len() {
            integers.push(self.get_integer(position, names)?);
        }
        Ok(integers)
    }

    /// Returns the one axis of `x` that the argument `dim` or `axis` selects.
    pub fn get_axis(&self, position: usize, x: &Array, default: Option<i64>) -> Result<usize> {
        match (self.find_integers(position, "dim axis")?.as_deref(), default) {
            (Some(&[axis]), _) | (None, Some(axis)) => normalize_index(axis, x.ndim()),
            _ => Err(Unsupported::UnknownVariant),
        }
    }

    /// Returns a text setting in lower case.
    pub fn get_text(&self, position: usize, names: &'static str, default: &str) -> Result<String> {
        match self.find_setting(position, names)? {
            Some(Value::Text(text)) => Ok(text.to_lowercase()),
            Some(_) => Err(Unsupported::UnknownVariant),
            None => Ok(default.to_owned()),
        }
    }

    /// Fails unless the channel axis is axis 1, which a kernel's enum encodes as 0.
    pub fn require_channels_first(&self, position: usize) -> Result<()> {
        match self.find_setting(position, "data_format format")? {
            Some(Value::Text(text)) => require(text.starts_with("NC") || text == "DefaultFormat"),
            Some(value) => require(convert_to_number(value)? == 0.0),
            None => Ok(()),
        }
    }

    /// Returns the dumped output at `index`, for its shape or for a random choice that it shows.
    pub fn get_output(&self, index: usize) -> Result<&'a Array> {
        let output = list_leaves(&self.call.outputs).get(index).and_then(|value| value.as_tensor());
        output.ok_or(Unsupported::MissingResult)
    }

    pub fn count_outputs(&self) -> usize {
        list_leaves(&self.call.outputs).len()
    }

    /// States that `expected` is an acceptable value of the tensor `dumped`.
    pub fn expect(&self, dumped: &Array, expected: Array) {
        self.notes.borrow_mut().expectations.push((dumped.clone(), expected));
    }

    /// States that a backward record may hold the gradient of `intermediate`.
    pub fn expose(&self, intermediate: &Array) {
        self.notes.borrow_mut().intermediates.push(intermediate.clone());
    }

    /// States that a result that differs throughout shows a wrong assumption, and not a fault.
    pub fn note_assumption(&self) {
        self.notes.borrow_mut().has_assumption = true;
    }
}

fn report_missing(names: &'static str) -> Unsupported {
    Unsupported::MissingArgument(names.split_once(' ').map_or(names, |(first, _)| first))
}

fn is_rounded_in_print(number: f64) -> bool {
    number.is_finite() && (number.fract() != 0.0 || number.abs() >= 1e6)
}

pub fn has_dtype(x: &Array, predicate: impl FnOnce(DType) -> bool) -> bool {
    x.dtype().is_some_and(predicate)
}

pub fn convert_to_numbers(value: &Value) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for leaf in list_leaves([value]) {
        match leaf {
            Value::Number(number) => numbers.push(*number),
            Value::Tensor(array) => {
                numbers.extend(array.read_all().ok_or(Unsupported::UnknownVariant)?)
            }
            _ => return Err(Unsupported::UnknownVariant),
        }
    }
    Ok(numbers)
}

fn convert_to_number(value: &Value) -> Result<f64> {
    require(value.as_tensor().is_none_or(|array| array.element_count() == 1))?;
    if let [number] = convert_to_numbers(value)?[..] {
        Ok(number)
    } else {
        Err(Unsupported::UnknownVariant)
    }
}

/// Saturates, since a slice uses the largest integer for "to the end".
fn convert_to_integer(number: f64) -> Result<i64> {
    require(number.fract() == 0.0)?;
    Ok(number.clamp(-MAX_INTEGER, MAX_INTEGER) as i64)
}

pub fn convert_to_integers(value: &Value) -> Result<Vec<i64>> {
    convert_to_numbers(value)?.into_iter().map(convert_to_integer).collect()
}
