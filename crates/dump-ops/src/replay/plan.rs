//! Runs the reference kernel of a call, and pairs its results with the dumped tensors.

use crate::argument::ArgumentKind;
use crate::array::gradient::differentiate;
use crate::array::layout::reshape;
use crate::array::node::Array;
use crate::array::precision::Format;
use crate::array::product::transpose;
use crate::operator::Operator;
use crate::reference::arguments::{Arguments, NAMED, Notes, Result, require};
use crate::reference::kernel::Kernel;
use crate::reference::recorded_call::{RecordedCall, Unsupported, Value, list_leaves};
use dump_core::DType;

/// Keyword arguments that affect no value, beyond what the output's dtype shows.
const INERT_ARGUMENTS: [&str; 6] =
    ["dtype", "out", "layout", "non_blocking", "pin_memory", "requires_grad"];

/// How much a difference from the expected values proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The record or an input may be that of another call, so a difference proves nothing.
    Guessed,
    /// The replay relies on an assumption, so only a difference in a few elements is a fault.
    Assumed,
    Certain,
}

/// A dumped result, and the values that it may have.
pub struct Expectation {
    pub dumped: Array,
    /// In the shape of `dumped`. There are several if the record does not say which one it holds.
    pub(crate) candidates: Vec<Array>,
}

/// The results of one call that can be checked. Nothing is computed until then.
pub struct Plan {
    pub expectations: Vec<Expectation>,
    pub certainty: Certainty,
    /// Whether every rank of a collective has the same result.
    pub is_replicated: bool,
    /// The floating-point dtypes of the call's tensors.
    pub(crate) dtypes: Vec<DType>,
}

impl Plan {
    /// Plans the replay of a kernel, or of the forward pass of an API.
    pub fn new(operator: Operator, call: &RecordedCall) -> Result<Self> {
        let (outputs, notes) = run_kernel(operator, call)?;
        let dumped = list_leaves(&call.outputs).into_iter().map(Value::as_tensor);
        let pairs =
            dumped.zip(outputs).filter_map(|(dumped, expected)| Some((dumped?.clone(), expected)));
        let mut plan = Self::create_empty(call, &notes);
        let mut has_unfit_result = false;
        for (dumped, expected) in pairs.chain(notes.expectations) {
            // A kernel that returns the wrong axes was not the one that ran.
            let is_fit = iter_long_axes(&dumped).eq(iter_long_axes(&expected));
            has_unfit_result |= expected.is_valid() && !is_fit;
            plan.add_candidate(&dumped, &expected);
        }
        require(!has_unfit_result)?;
        plan.finish(call.outputs.is_empty() && call.updated_inputs.is_empty())
    }

    /// Plans the check that each dumped tensor of `pairs` is a copy of the second.
    pub fn new_copy(pairs: &[(Array, Array)]) -> Result<Self> {
        Self::from_pairs(&RecordedCall::default(), pairs, &[])
    }

    /// `pairs` has each dumped result of `call` with its expected value, and `inner_dtypes` are those
    /// of the intermediate results.
    pub(super) fn from_pairs(
        call: &RecordedCall,
        pairs: &[(Array, Array)],
        inner_dtypes: &[DType],
    ) -> Result<Self> {
        let mut plan = Self::create_empty(call, &Notes::default());
        plan.dtypes.extend(inner_dtypes.iter().filter(|dtype| dtype.is_float()));
        for (dumped, expected) in pairs {
            plan.add_candidate(dumped, expected);
        }
        require(plan.expectations.len() == pairs.len())?;
        plan.finish(pairs.is_empty())
    }

    /// Plans the replay of the backward pass of the API call `forward`, which took `gradients` for
    /// its outputs and returned `results`.
    ///
    /// A hook records the last node of the autograd graph. Its results are in no fixed order, and
    /// the node may be a view, or the copy that the hook makes of an in-place result.
    pub fn new_backward(
        operator: Operator,
        forward: &RecordedCall,
        gradients: &[Value],
        results: &[Value],
    ) -> Result<Self> {
        let (outputs, notes) = run_kernel(operator, forward)?;
        let gradients = list_leaves(gradients);
        let mut pairs = Vec::new();
        for (index, output) in outputs.into_iter().enumerate() {
            match gradients.get(index) {
                Some(Value::Tensor(gradient)) => pairs.push((output, gradient.clone())),
                Some(Value::Unknown) => return Err(Unsupported::MissingArgument("gradient")),
                _ => {}
            }
        }
        let mut targets = list_inputs(forward);
        targets.retain(|input| input.dtype().is_some_and(DType::is_float));
        targets.extend(notes.intermediates.iter().cloned());
        let mut candidates = differentiate(&pairs, &targets);
        let is_composite =
            matches!(operator.find_kernel(&forward.op_type), Some(Kernel::Composite(_)));
        let is_contraction = operator.function().is_contraction();
        let mut incoming: Vec<Array> = pairs.into_iter().map(|(_, gradient)| gradient).collect();
        if is_contraction {
            for arrays in [&mut candidates, &mut incoming] {
                arrays.extend(arrays.clone().iter().map(transpose));
            }
        }
        // A view changes the shape, except for the one that ends a batched product. Otherwise an
        // unchanged gradient is a backward kernel that did nothing.
        let may_end_in_copy = is_composite || operator.is_in_place() || notes.is_in_place;
        let may_be_passed_on = |gradient: &&Array, dumped: &Array| {
            may_end_in_copy
                || gradient.shape() != dumped.shape()
                || is_contraction && gradient.shape().len() > 2
        };
        let mut plan = Self::create_empty(forward, &notes);
        if is_composite || operator.is_in_place() || operator.is_reflected() {
            plan.certainty = Certainty::Guessed;
        }
        let mut results: Vec<&Array> =
            list_leaves(results).into_iter().filter_map(Value::as_tensor).collect();
        results.retain(|result| result.element_count() > 0);
        for (index, dumped) in results.iter().enumerate() {
            // The candidate at the result's own index is the likeliest.
            let passed_on = incoming.iter().filter(|gradient| may_be_passed_on(gradient, dumped));
            for expected in candidates.get(index).into_iter().chain(&candidates).chain(passed_on) {
                plan.add_candidate(dumped, expected);
            }
        }
        require(plan.expectations.len() == results.len())?;
        plan.finish(results.is_empty())
    }

    fn create_empty(call: &RecordedCall, notes: &Notes) -> Self {
        let outputs = list_leaves(&call.outputs).into_iter().filter_map(Value::as_tensor).cloned();
        let tensors = list_inputs(call).into_iter().chain(outputs);
        Self {
            expectations: Vec::new(),
            is_replicated: notes.is_replicated,
            // The scalar arguments of an `aclnn` kernel are not dumped.
            certainty: if notes.has_assumption || call.op_type.starts_with("aclnn") {
                Certainty::Assumed
            } else {
                Certainty::Certain
            },
            dtypes: tensors
                .filter_map(|tensor| tensor.dtype())
                .filter(|dtype| dtype.is_float())
                .collect(),
        }
    }

    fn add_candidate(&mut self, dumped: &Array, expected: &Array) {
        let candidate = reshape(expected, dumped.shape());
        if !candidate.is_valid() {
            return;
        }
        match self.expectations.iter_mut().rfind(|other| other.dumped.address() == dumped.address())
        {
            Some(expectation) => expectation.candidates.push(candidate),
            None => self
                .expectations
                .push(Expectation { dumped: dumped.clone(), candidates: vec![candidate] }),
        }
    }

    fn finish(self, has_no_result: bool) -> Result<Self> {
        if has_no_result {
            return Err(Unsupported::MissingResult);
        }
        require(!self.expectations.is_empty())?;
        Ok(self)
    }

    /// Returns the least precise floating-point dtype among the call's tensors and `dumped`.
    pub(crate) fn find_narrowest_dtype(&self, dumped: &Array) -> DType {
        let dtypes =
            self.dtypes.iter().copied().chain(dumped.dtype().filter(|dtype| dtype.is_float()));
        dtypes
            .max_by(|&a, &b| Format::new(a).unit.total_cmp(&Format::new(b).unit))
            .unwrap_or(DType::Float32)
    }
}

/// Returns the name under which the reference kernel reads the setting at `position` of `call`.
/// The operands of a binary operator have none.
pub fn find_setting_name(
    operator: Operator,
    call: &RecordedCall,
    position: usize,
) -> Option<&'static str> {
    let (_, notes) = run_kernel(operator, call).ok()?;
    let name = *notes.position_names.get(&position)?;
    if matches!(name, "input" | "other") { None } else { Some(name) }
}

pub(super) fn iter_long_axes(x: &Array) -> impl Iterator<Item = &usize> {
    x.shape().iter().filter(|&&length| length != 1)
}

fn list_inputs(call: &RecordedCall) -> Vec<Array> {
    let values = call.positional.iter().chain(call.named.iter().map(|(_, value)| value));
    list_leaves(values).into_iter().filter_map(Value::as_tensor).cloned().collect()
}

pub(super) fn run_kernel(operator: Operator, call: &RecordedCall) -> Result<(Vec<Array>, Notes)> {
    let kernel = operator.find_kernel(&call.op_type).ok_or(Unsupported::NoKernel)?;
    let mut call = call.clone();
    if operator.is_reflected() && call.positional.len() >= 2 {
        call.positional.swap(0, 1);
    }
    // A kernel has every input of its signature, whether or not the dump does.
    while call.namespace.is_none()
        && operator.get_input_name(call.positional.len() as u32).is_some()
    {
        call.positional.push(Value::Unknown);
    }
    if !call.op_type.starts_with("_foreach_") {
        return run_once(operator, kernel, &call);
    }
    let Some(Value::List(first_list)) = call.positional.first() else {
        return Err(Unsupported::UnknownVariant);
    };
    let (dumped_outputs, mut outputs) = (list_leaves(&call.outputs), Vec::new());
    if dumped_outputs.len() != first_list.len() {
        return Err(Unsupported::MissingResult);
    }
    for (index, output) in dumped_outputs.into_iter().enumerate() {
        let select_item = |value: &Value| match value {
            Value::List(items) => items.get(index).cloned().unwrap_or(Value::Unknown),
            value => value.clone(),
        };
        let item_call = RecordedCall {
            op_type: call.op_type.clone(),
            namespace: call.namespace.clone(),
            positional: call.positional.iter().map(select_item).collect(),
            named: call
                .named
                .iter()
                .map(|(name, value)| (name.clone(), select_item(value)))
                .collect(),
            outputs: vec![output.clone()],
            ..RecordedCall::default()
        };
        outputs.push(
            run_once(operator, kernel, &item_call)?
                .0
                .into_iter()
                .next()
                .ok_or(Unsupported::UnknownVariant)?,
        );
    }
    Ok((outputs, Notes::default()))
}

/// Runs `kernel`, and fails if the call has an argument that it did not read.
fn run_once(
    operator: Operator,
    kernel: Kernel,
    call: &RecordedCall,
) -> Result<(Vec<Array>, Notes)> {
    let arguments = Arguments::new(call);
    arguments.read_in_place_flag(NAMED);
    let (outputs, is_kernel) = (kernel.run(&arguments)?, arguments.is_kernel());
    let notes = arguments.notes.into_inner();
    let is_inert = |value: &Value| match value {
        Value::None => true,
        Value::Text(text) => DType::parse(text).is_some(),
        _ => false,
    };
    for (position, value) in call.positional.iter().enumerate() {
        require(notes.read_positions.contains(&position) || is_inert(value))?;
    }
    // A kernel's attributes include the compiler's annotations, which cannot be listed.
    for (name, value) in call.named.iter().filter(|_| !is_kernel) {
        let is_metadata = operator.classify_argument(name) == ArgumentKind::Metadata
            && !name.ends_with("data_format");
        require(
            notes.read_names.contains(&**name)
                || INERT_ARGUMENTS.contains(&&**name)
                || is_metadata
                || is_inert(value),
        )?;
    }
    Ok((outputs, notes))
}
