//! The expression graph of an array, and its evaluation by region.

use super::precision::{Bounded, Format, Precision};
use super::region::{
    BLOCK_ELEMENT_COUNT, Region, STREAMED_ELEMENT_COUNT, TILE_WIDTH, count_elements, cover_shape,
    fit_block, get_shape, project_region, split_into_blocks, split_region,
};
use dump_core::DType;
use foldhash::HashMap;
use ndarray::{ArrayViewD, ArrayViewMutD};
use std::ops::Range;
use std::rc::Rc;

/// The elements that each of an evaluator's two caches holds: 8 MiB.
const CACHED_ELEMENT_COUNT: usize = 1 << 19;
/// The size of a cache entry's key, in elements.
const CACHE_ENTRY_OVERHEAD: usize = 16;
/// The most indices of one gather or scatter, which are held in memory.
pub(crate) const MAX_INDEX_COUNT: usize = 1 << 22;

/// A tensor could not be read, or the task was cancelled. The reader keeps the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

/// The elements of a region, in row-major order.
pub(crate) type Block = Rc<Vec<Bounded>>;
pub(crate) type Evaluation<T = Block> = Result<T, Interrupted>;

/// The address of an array, and a region of it.
type BlockKey = (usize, Vec<Range<usize>>);
type Compute = dyn Fn(&mut Evaluator, &[Array], &Region) -> Evaluation;
/// Maps the gradient of a result, that result and its operands to the operands' gradients.
type Derivative = dyn Fn(&Array, &Array, &[Array]) -> Vec<Array>;

/// What is known about an array's algebraic form.
#[derive(Clone, Default)]
pub(crate) enum Structure {
    #[default]
    Opaque,
    /// The array is this one with the last two axes swapped.
    Transposed(Array),
    /// The array has the elements of `left · right + addend`, in any shape.
    Product { left: Array, right: Array, addend: Option<Array> },
}

/// One primitive, applied to its operands.
pub(crate) struct Node {
    pub shape: Vec<usize>,
    pub operands: Vec<Array>,
    pub structure: Structure,
    pub derivative: Option<Box<Derivative>>,
    /// Whether a block summarizes many more elements, so that it is worth keeping.
    pub is_reduction: bool,
    /// An estimate of the multiply-adds in the matrix products that the array depends on.
    pub multiply_count: f64,
    /// The shape of the blocks that are cheapest to evaluate, unless they are row-major ranges.
    pub block_shape: Option<Vec<usize>>,
    compute: Box<Compute>,
    /// The caller's id and the dtype of a dumped tensor.
    tensor: Option<(usize, DType)>,
    is_valid: bool,
}

impl Node {
    pub fn new(
        shape: Vec<usize>,
        operands: Vec<Array>,
        compute: impl Fn(&mut Evaluator, &[Array], &Region) -> Evaluation + 'static,
    ) -> Self {
        let count = shape
            .iter()
            .try_fold(1isize, |count, &length| count.checked_mul(isize::try_from(length).ok()?));
        let is_valid = count.is_some_and(|count| count > 0) && operands.iter().all(Array::is_valid);
        let multiply_counts = operands.iter().map(|operand| operand.node().multiply_count);
        Self {
            is_valid,
            multiply_count: multiply_counts.fold(0.0, f64::max),
            shape: if count.is_some() { shape } else { Vec::new() },
            operands,
            structure: Structure::Opaque,
            derivative: None,
            is_reduction: false,
            block_shape: None,
            compute: Box::new(compute),
            tensor: None,
        }
    }

    /// Completes a node that cannot be differentiated.
    pub fn build(self) -> Array {
        Array(Rc::new(self))
    }

    /// Completes a node. The gradient of an operand may have any shape that broadcasts with it.
    pub fn build_with_derivative(
        mut self,
        derivative: impl Fn(&Array, &Array, &[Array]) -> Vec<Array> + 'static,
    ) -> Array {
        self.derivative = Some(Box::new(derivative));
        self.build()
    }

    /// Completes a node through which no gradient flows.
    pub fn build_detached(self) -> Array {
        self.build_with_derivative(|_, _, _| Vec::new())
    }
}

/// A dumped tensor, or an expression of such tensors. Clones share the expression.
///
/// A primitive with unfit operands returns an invalid array, and so does every primitive that uses
/// one. Reference kernels therefore need no error handling for shapes.
#[derive(Clone)]
pub struct Array(Rc<Node>);

impl Array {
    /// Wraps a dumped tensor. `read` returns the values of a region in row-major order, and `id`
    /// identifies the tensor in results.
    pub fn from_tensor(
        id: usize,
        dtype: DType,
        shape: Vec<usize>,
        read: impl Fn(&Region) -> Result<Vec<Bounded>, Interrupted> + 'static,
    ) -> Self {
        let unit = if dtype.is_float() { Format::new(dtype).unit } else { f64::INFINITY };
        let mut node = Node::new(shape, Vec::new(), move |evaluator, _, region| {
            let (mut elements, precision) = (read(region)?, evaluator.precision);
            if let Some(format) = precision.input_cast
                && unit < format.unit
            {
                for element in &mut elements {
                    element.value = format.round(element.value);
                }
            } else if unit < precision.intermediate.unit {
                for element in &mut elements {
                    *element = precision.round(element.value, 0.0);
                }
            }
            Ok(elements.into())
        });
        node.tensor = Some((id, dtype));
        node.build()
    }

    /// Wraps a tensor that is in memory, in row-major order.
    pub fn from_values(id: usize, dtype: DType, shape: Vec<usize>, values: Vec<f64>) -> Self {
        let Ok(values) = ndarray::ArrayD::from_shape_vec(shape.clone(), values) else {
            return Self::invalid();
        };
        Self::from_tensor(id, dtype, shape, move |region| {
            let part = values.slice_each_axis(|axis| region[axis.axis.index()].clone().into());
            Ok(part.iter().map(|&value| Bounded::exact(value)).collect())
        })
    }

    /// Stands for a tensor whose values the dump does not hold. Whatever depends on it is unknown.
    pub fn unknown(shape: Vec<usize>) -> Self {
        Self::filled(shape, Bounded::UNKNOWN)
    }

    pub(crate) fn filled(shape: Vec<usize>, element: Bounded) -> Self {
        let compute = move |_: &mut Evaluator, _: &[Array], region: &Region| {
            Ok(vec![element; count_elements(region)].into())
        };
        Node::new(shape, Vec::new(), compute).build()
    }

    pub(crate) fn zeros(shape: &[usize]) -> Self {
        Self::filled(shape.to_vec(), Bounded::default())
    }

    pub(crate) fn invalid() -> Self {
        Self::zeros(&[0])
    }

    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    pub(crate) fn ndim(&self) -> usize {
        self.0.shape.len()
    }

    pub(crate) fn element_count(&self) -> usize {
        self.0.shape.iter().product()
    }

    /// The id of a dumped tensor.
    pub fn tensor_id(&self) -> Option<usize> {
        Some(self.0.tensor?.0)
    }

    /// The dtype of a dumped tensor.
    pub(crate) fn dtype(&self) -> Option<DType> {
        Some(self.0.tensor?.1)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.0.is_valid
    }

    pub(crate) fn has_product(&self) -> bool {
        self.0.multiply_count > 0.0
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    /// Identifies the expression while it is alive.
    pub(crate) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Divides `region` into the blocks in which this array is evaluated most efficiently.
    pub(crate) fn split(
        &self,
        region: &Region,
    ) -> impl ExactSizeIterator<Item = Vec<Range<usize>>> + use<> {
        let row_count = region.iter().rev().nth(1).map_or(1, Range::len);
        let is_tiled = self.has_product() && row_count > TILE_WIDTH / 8;
        let max_count =
            if self.has_product() { BLOCK_ELEMENT_COUNT } else { STREAMED_ELEMENT_COUNT };
        let max_width = if is_tiled { TILE_WIDTH } else { usize::MAX };
        let block_shape = self.0.block_shape.clone();
        split_region(region, block_shape.unwrap_or_else(|| fit_block(region, max_count, max_width)))
    }

    /// Reads all values of an array that holds indices or settings. Returns `None` if it is invalid,
    /// unreadable or larger than [`MAX_INDEX_COUNT`].
    pub(crate) fn read_all(&self) -> Option<Vec<f64>> {
        if !self.is_valid() || self.element_count() > MAX_INDEX_COUNT {
            return None;
        }
        let mut evaluator = Evaluator::new(Precision::strict(DType::Float64));
        let mut values = Vec::with_capacity(self.element_count());
        for region in split_into_blocks(&cover_shape(self.shape()), usize::MAX) {
            for element in evaluator.evaluate(self, &region).ok()?.iter() {
                if element.bound.is_infinite() {
                    return None;
                }
                values.push(element.value);
            }
        }
        Some(values)
    }
}

/// Evaluates arrays under one model of arithmetic, and caches shared subexpressions.
pub(crate) struct Evaluator {
    pub precision: Precision,
    /// The last block of each array. An entry keeps its array, and so its address, alive.
    recent_blocks: HashMap<usize, (Array, Vec<Range<usize>>, Block)>,
    recent_element_count: usize,
    reduced_blocks: HashMap<BlockKey, (Array, Block)>,
    reduced_element_count: usize,
}

impl Evaluator {
    pub fn new(precision: Precision) -> Self {
        Self {
            precision,
            recent_blocks: HashMap::default(),
            recent_element_count: 0,
            reduced_blocks: HashMap::default(),
            reduced_element_count: 0,
        }
    }

    /// `array` must be valid, and `region` must be non-empty and inside it.
    pub fn evaluate(&mut self, array: &Array, region: &Region) -> Evaluation {
        if array.0.is_reduction {
            return self.evaluate_reduction(array, region);
        }
        if let Some((_, cached_region, block)) = self.recent_blocks.get(&array.address())
            && cached_region == region
        {
            return Ok(block.clone());
        }
        // Freeing the previous block first lets the allocator reuse its cache lines.
        if let Some((_, _, previous)) = self.recent_blocks.remove(&array.address()) {
            self.recent_element_count -= previous.len();
        }
        let block = (array.0.compute)(self, &array.0.operands, region)?;
        self.recent_element_count += block.len();
        if self.recent_element_count > CACHED_ELEMENT_COUNT {
            self.recent_blocks.clear();
            self.recent_element_count = block.len();
        }
        self.recent_blocks.insert(array.address(), (array.clone(), region.to_vec(), block.clone()));
        Ok(block)
    }

    fn evaluate_reduction(&mut self, array: &Array, region: &Region) -> Evaluation {
        let key = (array.address(), region.to_vec());
        if let Some((_, block)) = self.reduced_blocks.get(&key) {
            return Ok(block.clone());
        }
        let block = (array.0.compute)(self, &array.0.operands, region)?;
        self.reduced_element_count += block.len() + CACHE_ENTRY_OVERHEAD;
        if self.reduced_element_count > CACHED_ELEMENT_COUNT {
            self.reduced_blocks.clear();
            self.reduced_element_count = block.len();
        }
        self.reduced_blocks.insert(key, (array.clone(), block.clone()));
        Ok(block)
    }

    /// Evaluates `array`, broadcast to the shape in which `region` lies.
    pub fn evaluate_broadcast(&mut self, array: &Array, region: &Region) -> Evaluation {
        let source_region = project_region(region, array.shape());
        let (source, count) = (self.evaluate(array, &source_region)?, count_elements(region));
        if source.len() == count {
            return Ok(source);
        }
        if let [element] = source[..] {
            return Ok(vec![element; count].into());
        }
        let mut elements = vec![Bounded::default(); count];
        view_block_mut(&mut elements, region).assign(&view_block(&source, &source_region));
        Ok(elements.into())
    }
}

pub(crate) fn view_block<'a>(elements: &'a [Bounded], region: &Region) -> ArrayViewD<'a, Bounded> {
    ArrayViewD::from_shape(get_shape(region), elements).expect("a block has its region's size")
}

pub(crate) fn view_block_mut<'a>(
    elements: &'a mut [Bounded],
    region: &Region,
) -> ArrayViewMutD<'a, Bounded> {
    ArrayViewMutD::from_shape(get_shape(region), elements).expect("a block has its region's size")
}
