//! Fused attention and rotary position embedding.

use super::activations::{compute_softmax, split_halves};
use super::arguments::{Arguments, Outputs, Result, convert_length, normalize_index, require};
use super::elementwise::compute_diagonals;
use super::recorded_call::Unsupported;
use crate::array::arithmetic::{compare, round_again, select};
use crate::array::gradient::differentiate;
use crate::array::layout::{broadcast_to, concatenate, insert_axis, permute, reshape};
use crate::array::node::Array;
use crate::array::product::{matmul, transpose};
use dump_core::DType;

/// Repeats each head of `x`, on axis 1 of four, for the query heads that share it.
fn repeat_heads(x: &Array, query: &Array) -> Array {
    let (&[batch_size, own_count, length, width], &[_, head_count, _, _]) =
        (x.shape(), query.shape())
    else {
        return x.clone();
    };
    if own_count >= head_count || own_count == 0 {
        return x.clone();
    }
    let repeated = broadcast_to(
        &insert_axis(x, 2),
        &[batch_size, own_count, head_count / own_count, length, width],
    );
    reshape(&repeated, &[batch_size, head_count, length, width])
}

/// Attends over the last two axes. `apply_mask` transforms the scaled scores.
fn attend(
    [query, key, value]: &[Array; 3],
    scale: &Array,
    apply_mask: impl FnOnce(Array) -> Array,
) -> Array {
    let scores = apply_mask(matmul(&(query * scale), &transpose(&repeat_heads(key, query))));
    // A fused backward kernel uses the rounded output, which has the effect of rounding the values.
    let value = round_again(&repeat_heads(value, query));
    matmul(&compute_softmax(&scores, scores.ndim().saturating_sub(1)), &value)
}

/// Masks the scores that lie more than `offset` columns right of the diagonal.
fn mask_future(scores: &Array, offset: f64) -> Array {
    select(
        &compare(&compute_diagonals(scores.shape()), offset + 0.5, f64::lt),
        scores,
        f64::NEG_INFINITY,
    )
}

pub fn scaled_dot_product_attention(arguments: &Arguments<'_>) -> Outputs {
    let operands = arguments.get_tensors(["query", "key", "value"])?;
    let mask = arguments.find_tensor(3, "attn_mask")?;
    arguments.reject(4, "dropout_p")?;
    let is_causal = arguments.get_flag(5, "is_causal", false)?;
    let width = operands[0].shape().last().copied().unwrap_or(1) as f64;
    let scale = arguments.get_scalar(6, "scale", width.sqrt().recip())?;
    arguments.ignore(7, "enable_gqa");
    let apply_mask = |scores: Array| {
        let scores = if is_causal { mask_future(&scores, 0.0) } else { scores };
        match mask {
            Some(mask) if mask.dtype() == Some(DType::Bool) => {
                select(&mask, scores, f64::NEG_INFINITY)
            }
            Some(bias) => scores + bias,
            None => scores,
        }
    };
    Ok(vec![attend(&operands, &scale, apply_mask)])
}

/// The positions of the arguments of Ascend's fused attention, which differ between its forms.
struct FusedAttentionForm {
    head_count: usize,
    layout: usize,
    mask: usize,
    scale: usize,
    keep_probability: usize,
    /// Of `pre_tokens`, which `next_tokens` and `inner_precise` follow.
    window: usize,
    sparse_mode: usize,
}

/// The layouts, each with the permutation from it to batch, head, sequence and width, once the
/// hidden axis `h` is split into heads and width.
const LAYOUTS: [(&str, [usize; 4]); 4] =
    [("bsh", [0, 2, 1, 3]), ("bnsd", [0, 1, 2, 3]), ("sbh", [1, 2, 0, 3]), ("bsnd", [0, 2, 1, 3])];

/// Supports a dense or causal mask without dropout, bias or packed sequences.
fn attend_fused(
    arguments: &Arguments<'_>,
    operands: &[Array; 3],
    form: &FusedAttentionForm,
) -> Result<Array> {
    // No recording from a device confirms this kernel's handling of masks.
    arguments.note_assumption();
    require(arguments.get_number(form.keep_probability, "keep_prob", 1.0)? == 1.0)?;
    let head_count = convert_length(arguments.get_integer(form.head_count, "head_num")?)?;
    let layout_name = match arguments.get_integer(form.layout, "input_layout") {
        // A kernel's enum has the order of `LAYOUTS`.
        Ok(index) => LAYOUTS.get(convert_length(index)?).map_or("", |layout| layout.0).to_owned(),
        Err(_) => arguments.get_text(form.layout, "input_layout", "bsh")?,
    };
    let (_, axes) =
        LAYOUTS.iter().find(|layout| layout.0 == layout_name).ok_or(Unsupported::UnknownVariant)?;
    let width = operands[0].shape().last().copied().unwrap_or(1) / head_count.max(1);
    let heads = operands.each_ref().map(|x| match *x.shape() {
        [first, second, hidden] => {
            permute(&reshape(x, &[first, second, hidden / width.max(1), width]), axes)
        }
        _ => permute(x, axes),
    });
    let mask = arguments.find_tensor(form.mask, "atten_mask attn_mask")?;
    let sparse_mode = arguments.get_number(form.sparse_mode, "sparse_mode", 0.0)?;
    require(sparse_mode <= 3.0)?;
    // A window must agree with the mask, and only lets the kernel skip blocks.
    arguments.ignore(form.window, "pre_tockens pre_tokens");
    arguments.ignore(form.window + 1, "next_tockens next_tokens");
    arguments.ignore(form.window + 2, "inner_precise");
    let apply_mask = |scores: Array| match (mask, scores.shape()) {
        (Some(_), _) if sparse_mode == 2.0 => mask_future(&scores, 0.0),
        (Some(_), &[.., rows, columns]) if sparse_mode == 3.0 => {
            mask_future(&scores, columns as f64 - rows as f64)
        }
        (Some(mask), _) => select(&mask, f64::NEG_INFINITY, scores),
        (None, _) => scores,
    };
    let y = attend(
        &heads,
        &arguments.get_scalar(form.scale, "scale scale_value scalar_value", 1.0)?,
        apply_mask,
    );
    let inverse_axes: Vec<usize> =
        (0..4).filter_map(|axis| axes.iter().position(|&other| other == axis)).collect();
    let y = permute(&y, &inverse_axes);
    Ok(if operands[0].ndim() == 3 { reshape(&y, operands[0].shape()) } else { y })
}

pub fn npu_fusion_attention(arguments: &Arguments<'_>) -> Outputs {
    let form = FusedAttentionForm {
        head_count: 3,
        layout: 4,
        mask: 7,
        scale: 8,
        keep_probability: 9,
        window: 10,
        sparse_mode: 16,
    };
    arguments.ignore(17, "gen_mask_parallel");
    arguments.ignore(18, "sync");
    Ok(vec![attend_fused(arguments, &arguments.get_tensors(["query", "key", "value"])?, &form)?])
}

/// The result is the last output. The others are workspace and the statistics of the softmax.
pub fn flash_attention_score(arguments: &Arguments<'_>) -> Outputs {
    require(!arguments.has_defaults())?;
    let form = FusedAttentionForm {
        head_count: 10,
        layout: 16,
        mask: 6,
        scale: 12,
        keep_probability: 11,
        window: 13,
        sparse_mode: 17,
    };
    let y = attend_fused(arguments, &arguments.get_tensors(["query", "key", "value"])?, &form)?;
    Ok(vec![Array::invalid(), Array::invalid(), Array::invalid(), y])
}

pub fn flash_attention_score_backward(arguments: &Arguments<'_>) -> Outputs {
    let [query, key, value, gradient] = arguments.get_tensors(["query", "key", "value", "dy"])?;
    let form = FusedAttentionForm {
        head_count: 15,
        layout: 21,
        mask: 7,
        scale: 17,
        keep_probability: 16,
        window: 18,
        sparse_mode: 22,
    };
    // The outputs of the forward kernel.
    for position in 8..=11 {
        arguments.ignore(position, "attention_in");
    }
    let operands = [query, key, value];
    Ok(differentiate(&[(attend_fused(arguments, &operands, &form)?, gradient)], &operands))
}

/// Supports the mode that rotates the two halves of the last axis.
pub fn rotate_halves(arguments: &Arguments<'_>) -> Outputs {
    let [x, cosines, sines] = arguments.get_tensors(["x input", "cos r1", "sin r2"])?;
    match arguments.get_text(3, "mode rotary_mode", "half") {
        Ok(mode) => require(mode == "half")?,
        Err(_) => arguments.reject(3, "mode")?,
    }
    let axis = normalize_index(-1, x.ndim())?;
    let halves = split_halves(&x, axis);
    Ok(vec![&x * cosines + concatenate(&[-&halves[1], halves[0].clone()], axis) * sines])
}
