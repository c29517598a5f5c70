//! Convolution and pooling, over any number of spatial axes, with the channels on axis 1.

use super::arguments::{Arguments, NAMED, Outputs, Result, convert_length, require};
use super::elementwise::align_channels;
use super::recorded_call::{Unsupported, Value};
use crate::array::arithmetic::{override_gradient, zip};
use crate::array::functions::{sqrt, square};
use crate::array::gradient::differentiate_function;
use crate::array::layout::reshape;
use crate::array::node::{Array, Node};
use crate::array::precision::Bounded;
use crate::array::product::matmul_add;
use crate::array::reduction::{list_axes, mean, reduce_max, sum_with_stored_partials};
use crate::array::window::{WindowAxis, unfold};

/// No stride, dilation or padding is larger, which keeps their products from overflowing.
const MAX_SETTING: usize = 1 << 20;

enum Padding {
    Explicit(Vec<usize>),
    /// As much as the output's length requires, with the larger half after the last element.
    Same,
}

/// The settings of a window, each with one value for each spatial axis.
struct Window {
    sizes: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    padding: Padding,
}

impl Window {
    /// Returns the elements under each position of the window, in the shape
    /// `[batch, channel · window element, position]`.
    fn unfold(&self, x: &Array, output_shape: &[usize], fill: f64) -> Array {
        if x.ndim() != self.sizes.len() + 2 || output_shape.len() != x.ndim() {
            return Array::invalid();
        }
        let lengths = x.shape().iter().zip(output_shape).skip(2).enumerate();
        let axes = lengths.map(|(index, (&length, &output))| self.get_axis(index, length, output));
        unfold(x, axes.collect(), fill)
    }

    fn get_axis(&self, index: usize, length: usize, output_length: usize) -> WindowAxis {
        let (size, stride, dilation) =
            (self.sizes[index], self.strides[index], self.dilations[index]);
        let padding = match &self.padding {
            Padding::Explicit(padding) => padding[index],
            Padding::Same => {
                let extent = output_length.saturating_sub(1) * stride
                    + size.saturating_sub(1) * dilation
                    + 1;
                extent.saturating_sub(length) / 2
            }
        };
        WindowAxis { size, stride, dilation, padding, output_length }
    }
}

/// Reads a setting with one value for all `count` spatial axes or one for each, or returns
/// `default`.
fn get_lengths(
    arguments: &Arguments<'_>,
    position: usize,
    names: &'static str,
    count: usize,
    default: &[usize],
) -> Result<Vec<usize>> {
    let lengths = match arguments.find_integers(position, names)? {
        Some(values) if !values.is_empty() => {
            values.into_iter().map(convert_length).collect::<Result<_>>()?
        }
        _ => default.to_vec(),
    };
    require(lengths.iter().all(|&length| length <= MAX_SETTING))?;
    match lengths[..] {
        [length] => Ok(vec![length; count]),
        _ if lengths.len() == count => Ok(lengths),
        // A kernel's attribute also has the batch and channel axes.
        [1, 1, ref spatial @ ..] if spatial.len() == count => Ok(spatial.to_vec()),
        _ => Err(Unsupported::UnknownVariant),
    }
}

/// Returns `x`. Under the relaxed model, its error is relative to its RMS, as in the transforms of
/// Winograd's and FFT convolutions.
fn add_normwise_error(x: &Array) -> Array {
    let rms = sqrt(&mean(&square(x), &list_axes(x)));
    let widened = zip(x, &rms, |precision, x, rms| Bounded {
        bound: x.bound + precision.approximation_error * rms.value,
        ..x
    });
    let node = Node::new(
        x.shape().to_vec(),
        vec![x.clone(), widened.build()],
        |evaluator, operands, region| {
            evaluator.evaluate(&operands[usize::from(evaluator.precision.is_relaxed)], region)
        },
    );
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

fn convolve(
    x: &Array,
    weight: &Array,
    bias: Option<&Array>,
    window: &Window,
    output_shape: &[usize],
) -> Array {
    let (&[batch_size, channel_count, ..], &[filter_count, group_size, ..]) =
        (x.shape(), weight.shape())
    else {
        return Array::invalid();
    };
    let columns = window.unfold(&add_normwise_error(x), output_shape, 0.0);
    if !weight.is_valid() || !columns.is_valid() || channel_count < group_size {
        return Array::invalid();
    }
    let (group_count, length) = (channel_count / group_size, weight.element_count() / filter_count);
    let columns =
        reshape(&columns, &[batch_size, group_count, length, output_shape[2..].iter().product()]);
    let filters =
        reshape(&add_normwise_error(weight), &[group_count, filter_count / group_count, length]);
    let bias = bias.map(|bias| reshape(bias, &[group_count, filter_count / group_count, 1]));
    let y = reshape(&matmul_add(&filters, &columns, bias.as_ref()), output_shape);
    override_gradient(&y, &y, |gradient, _| add_normwise_error(gradient))
}

fn get_filter_sizes(weight_shape: &[usize]) -> Result<Vec<usize>> {
    require(weight_shape.len() >= 3)?;
    Ok(weight_shape[2..].to_vec())
}

/// Reads the window of PyTorch's form, whose arguments start with the stride at position 3.
fn get_api_window(
    arguments: &Arguments<'_>,
    weight: &Array,
    dilation_position: usize,
) -> Result<Window> {
    let sizes = get_filter_sizes(weight.shape())?;
    let padding = match arguments.find_setting(4, "padding")? {
        Some(Value::Text(mode)) if mode == "same" => Padding::Same,
        Some(Value::Text(mode)) if mode == "valid" => Padding::Explicit(vec![0; sizes.len()]),
        _ => Padding::Explicit(get_lengths(arguments, 4, "padding", sizes.len(), &[0])?),
    };
    let strides = get_lengths(arguments, 3, "stride", sizes.len(), &[1])?;
    let dilations = get_lengths(arguments, dilation_position, "dilation", sizes.len(), &[1])?;
    require(!dilations.contains(&0))?;
    // The shapes give the number of groups.
    arguments.ignore(6, "groups");
    Ok(Window { sizes, strides, dilations, padding })
}

pub fn convolution(arguments: &Arguments<'_>) -> Outputs {
    let [x, weight] = arguments.get_tensors(["input", "weight"])?;
    let window = get_api_window(arguments, &weight, 5)?;
    if arguments.call.op_type.eq_ignore_ascii_case("convolution") {
        arguments.reject(6, "transposed")?;
        arguments.ignore_from(7);
    }
    let bias = arguments.find_tensor(2, "bias")?;
    Ok(vec![convolve(&x, &weight, bias.as_ref(), &window, arguments.get_output(0)?.shape())])
}

pub fn transposed_convolution(arguments: &Arguments<'_>) -> Outputs {
    let [x, weight] = arguments.get_tensors(["input", "weight"])?;
    require(arguments.has_defaults())?;
    let window = get_api_window(arguments, &weight, 7)?;
    arguments.ignore(5, "output_padding");
    let y = convolve_transposed(&x, &weight, &window, arguments.get_output(0)?.shape());
    let bias = arguments.find_tensor(2, "bias")?;
    Ok(vec![bias.map_or(y.clone(), |bias| &y + align_channels(&bias, &y))])
}

fn convolve_transposed(
    x: &Array,
    weight: &Array,
    window: &Window,
    output_shape: &[usize],
) -> Array {
    differentiate_function(&Array::zeros(output_shape), x, |y| {
        convolve(y, weight, None, window, x.shape())
    })
}

fn get_kernel_padding(arguments: &Arguments<'_>, count: usize) -> Result<Padding> {
    arguments.require_channels_first(NAMED)?;
    match &*arguments.get_text(NAMED, "pad_mode", "")? {
        "same" => Ok(Padding::Same),
        "valid" => Ok(Padding::Explicit(vec![0; count])),
        "pad" => {
            let pairs = get_lengths(arguments, NAMED, "pad_list", 2 * count, &[])?;
            Ok(Padding::Explicit(pairs.into_iter().step_by(2).collect()))
        }
        _ => Err(Unsupported::UnknownVariant),
    }
}

fn get_kernel_window(arguments: &Arguments<'_>, weight_shape: &[usize]) -> Result<Window> {
    let sizes = get_filter_sizes(weight_shape)?;
    arguments.ignore(2, "input_sizes filter_sizes");
    Ok(Window {
        strides: get_lengths(arguments, NAMED, "stride", sizes.len(), &[])?,
        dilations: get_lengths(arguments, NAMED, "dilation", sizes.len(), &[])?,
        padding: get_kernel_padding(arguments, sizes.len())?,
        sizes,
    })
}

/// The form that has its settings in attributes.
pub fn convolution_by_attributes(arguments: &Arguments<'_>) -> Outputs {
    let [x, weight] = arguments.get_tensors(["x", "w"])?;
    require(arguments.call.positional.len() == 2)?;
    let window = get_kernel_window(arguments, weight.shape())?;
    Ok(vec![convolve(&x, &weight, None, &window, arguments.get_output(0)?.shape())])
}

pub fn convolution_input_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, weight] = arguments.get_tensors(["out_backprop", "filter"])?;
    let window = get_kernel_window(arguments, weight.shape())?;
    Ok(vec![convolve_transposed(&gradient, &weight, &window, arguments.get_output(0)?.shape())])
}

pub fn convolution_filter_backward(arguments: &Arguments<'_>) -> Outputs {
    let [gradient, x] = arguments.get_tensors(["out_backprop", "input"])?;
    let weight = Array::zeros(arguments.get_output(0)?.shape());
    let window = get_kernel_window(arguments, weight.shape())?;
    Ok(vec![differentiate_function(&weight, &gradient, |weight| {
        convolve(&x, weight, None, &window, gradient.shape())
    })])
}

/// How a pooling window combines its elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    /// The mean of the elements that are not padding.
    Average,
    /// The mean that counts padding as zeros.
    PaddedAverage,
}

fn pool(x: &Array, window: &Window, pooling: Pooling, output_shape: &[usize]) -> Array {
    let size = window.sizes.iter().fold(1usize, |size, &length| size.saturating_mul(length));
    let list_windows = |x: &Array, fill: f64| {
        let columns = window.unfold(x, output_shape, fill);
        match *columns.shape() {
            [batch_size, length, count] => {
                reshape(&columns, &[batch_size, length / size, size, count])
            }
            _ => Array::invalid(),
        }
    };
    let sum_windows = |x: &Array| sum_with_stored_partials(&list_windows(x, 0.0), &[2]);
    let pooled = match pooling {
        Pooling::Max => reduce_max(&list_windows(x, f64::NEG_INFINITY), &[2]),
        Pooling::PaddedAverage => sum_windows(x) / size as f64,
        Pooling::Average => {
            sum_windows(x) / sum_windows(&Array::filled(x.shape().to_vec(), Bounded::exact(1.0)))
        }
    };
    reshape(&pooled, output_shape)
}

/// Reads the size, stride and padding of PyTorch's form.
fn get_api_pool_window(arguments: &Arguments<'_>, x: &Array) -> Result<Window> {
    // The name ends in `2d`. A call without a batch axis has fewer axes.
    let count = x.ndim().saturating_sub(2);
    require(arguments.has_defaults() && arguments.call.op_type.contains(&format!("{count}d")))?;
    let sizes = get_lengths(arguments, 1, "kernel_size", count, &[])?;
    if arguments.find(2, "stride")?.is_none() {
        // The default is the window's size in PyTorch, and 1 in some of MindSpore's functions.
        let lengths = x.shape()[2..].iter().zip(&sizes).map(|(length, &size)| length / size.max(1));
        require(lengths.eq(arguments.get_output(0)?.shape().iter().skip(2).copied()))?;
    }
    Ok(Window {
        strides: get_lengths(arguments, 2, "stride", count, &sizes)?,
        padding: Padding::Explicit(get_lengths(arguments, 3, "padding", count, &[0])?),
        dilations: vec![1; count],
        sizes,
    })
}

pub fn max_pool(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let mut window = get_api_pool_window(arguments, &x)?;
    window.dilations = get_lengths(arguments, 4, "dilation", window.sizes.len(), &[1])?;
    // Both flags show in the outputs.
    arguments.ignore(5, "ceil_mode");
    arguments.ignore(6, "return_indices");
    Ok(vec![pool(&x, &window, Pooling::Max, arguments.get_output(0)?.shape())])
}

pub fn average_pool(arguments: &Arguments<'_>) -> Outputs {
    let x = arguments.get_input()?;
    let window = get_api_pool_window(arguments, &x)?;
    arguments.reject(4, "ceil_mode")?;
    arguments.reject(6, "divisor_override")?;
    let counts_padding = arguments.get_flag(5, "count_include_pad", true)?;
    let pooling = if counts_padding { Pooling::PaddedAverage } else { Pooling::Average };
    Ok(vec![pool(&x, &window, pooling, arguments.get_output(0)?.shape())])
}

fn get_kernel_pool_window(arguments: &Arguments<'_>) -> Result<Window> {
    Ok(Window {
        sizes: get_lengths(arguments, NAMED, "kernel_size", 2, &[])?,
        strides: get_lengths(arguments, NAMED, "strides", 2, &[])?,
        dilations: vec![1; 2],
        padding: get_kernel_padding(arguments, 2)?,
    })
}

/// The form that has its settings in attributes.
pub fn pool_by_attributes(arguments: &Arguments<'_>, pooling: Pooling) -> Outputs {
    let (x, window) = (arguments.get_input()?, get_kernel_pool_window(arguments)?);
    Ok(vec![pool(&x, &window, pooling, arguments.get_output(0)?.shape())])
}

pub fn pool_backward(arguments: &Arguments<'_>, pooling: Pooling) -> Outputs {
    let [x, y, gradient] = arguments.get_tensors(["x_origin", "out_origin", "grad"])?;
    let window = get_kernel_pool_window(arguments)?;
    Ok(vec![differentiate_function(&x, &gradient, |x| pool(x, &window, pooling, y.shape()))])
}
