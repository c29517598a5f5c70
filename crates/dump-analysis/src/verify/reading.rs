//! Wraps dumped tensors as lazy arrays, which read one region at a time.

use dump_core::model::{Tensor, TensorId};
use dump_core::values::{Axis, Cursor, Real, Selection};
use dump_core::{DType, ReadError, message};
use dump_ops::replay::{Array, Bounded, Interrupted, Region, Value};
use dump_store::{Error, Result, Step, Store, TaskContext, TensorOpener, TensorReader};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

/// The files that one replay keeps open. A multi-tensor call can have thousands.
const MAX_OPEN_FILE_COUNT: usize = 16;

/// Creates the arrays of one replay, and keeps the error that interrupts it.
#[derive(Clone)]
pub(super) struct TensorArrays(Rc<RefCell<Sources>>);

struct Sources {
    opener: TensorOpener,
    task: TaskContext,
    /// By the id of its array: a tensor, and the shape in which the array has it.
    tensors: Vec<(Arc<Step>, TensorId, Vec<u64>)>,
    /// The most recently opened last.
    readers: VecDeque<(usize, TensorReader)>,
    read_buffer: Vec<u8>,
    error: Option<Error>,
}

impl TensorArrays {
    pub fn new(store: &Store, task: &TaskContext) -> Self {
        let (opener, task) = (store.tensors.clone(), task.clone());
        Self(Rc::new(RefCell::new(Sources {
            opener,
            task,
            tensors: Vec::new(),
            readers: VecDeque::new(),
            read_buffer: Vec::new(),
            error: None,
        })))
    }

    /// Returns `tensor` as a value, which is unknown if the dump has no usable elements for it.
    /// `declared_shape` replaces its shape if both have the same element count.
    pub fn wrap(
        &self,
        step: &Arc<Step>,
        tensor: Tensor<'_>,
        declared_shape: Option<&[u64]>,
    ) -> Value {
        let (Some(dtype), Some(mut shape)) =
            (tensor.declared_dtype.or(tensor.dtype), tensor.shape())
        else {
            return Value::Unknown;
        };
        let count_elements = |shape: &[u64]| shape.iter().copied().try_fold(1, u64::checked_mul);
        let is_usable = tensor.has_values()
            && !tensor.is_padded
            && !matches!(dtype, DType::Complex64 | DType::Complex128);
        if !is_usable && count_elements(&shape) != Some(0) {
            return Value::Unknown;
        }
        if let Some(declared) = declared_shape
            && count_elements(declared) == count_elements(&shape)
        {
            shape = declared.to_vec();
        }
        let lengths = shape.iter().map(|&length| length as usize).collect();
        let (sources, id) = (self.0.clone(), self.0.borrow().tensors.len());
        sources.borrow_mut().tensors.push((step.clone(), tensor.id(), shape));
        Value::Tensor(Array::from_tensor(id, dtype, lengths, move |region| {
            let mut sources = sources.borrow_mut();
            sources.read(id, region).map_err(|error| {
                sources.error.get_or_insert(error);
                Interrupted
            })
        }))
    }

    /// Returns the tensor that `array` wraps, with its shape.
    pub fn identify(&self, array: &Array) -> Option<(TensorId, Vec<u64>)> {
        let (_, tensor, shape) = self.0.borrow().tensors.get(array.tensor_id()?)?.clone();
        Some((tensor, shape))
    }

    /// Fails with the first error of any read.
    pub fn check_reads(&self) -> Result<()> {
        self.0.borrow_mut().error.take().map_or(Ok(()), Err)
    }
}

impl Sources {
    fn read(&mut self, id: usize, region: &Region) -> Result<Vec<Bounded>> {
        self.task.check_cancelled()?;
        let index = match self.readers.iter().position(|(other, _)| *other == id) {
            Some(index) => index,
            None => self.open(id)?,
        };
        let reader = &self.readers[index].1;
        let axes = region.iter().map(|range| Axis::range(range.start as u64, range.len() as u64));
        let selection = Selection(axes.collect());
        self.task
            .progress
            .byte_count
            .add(selection.element_count() * reader.layout.dtype.bit_width() / 8);
        let read = if reader.layout.dtype.fits_f32() { read_as::<f32> } else { read_as::<f64> };
        let mut cursor = reader.create_selection_cursor(&selection);
        cursor.swap_read_buffer(&mut self.read_buffer);
        let elements = read(&mut cursor);
        cursor.swap_read_buffer(&mut self.read_buffer);
        elements.map_err(|error| reader.create_error(error))
    }

    fn open(&mut self, id: usize) -> Result<usize> {
        let (step, tensor, shape) = &self.tensors[id];
        let mut reader = self.opener.open_tensor(step, step.table.get_tensor(*tensor))?;
        if reader.layout.shape != *shape {
            let Some(layout) = reader.layout.reshape(shape) else {
                return Err(reader.create_error(ReadError::corrupt(message!(
                    "verify.error.shape_changed",
                    "the file has the shape %{actual}, but its call records %{expected}",
                    actual = format!("{:?}", reader.layout.shape),
                    expected = format!("{shape:?}"),
                ))));
            };
            reader.layout = layout;
        }
        if self.readers.len() == MAX_OPEN_FILE_COUNT {
            self.readers.pop_front();
        }
        self.readers.push_back((id, reader));
        Ok(self.readers.len() - 1)
    }
}

fn read_as<T: Real>(cursor: &mut Cursor<'_>) -> Result<Vec<Bounded>, ReadError> {
    let mut buffer = Vec::<T>::new();
    let values = cursor.read_values(0..cursor.element_count(), &mut buffer)?;
    Ok(values.iter().map(|&value| Bounded { value: value.into(), bound: 0.0 }).collect())
}
