//! The traces of transformers' `model_addition_debugger_context`.
//!
//! A JSON tree of module calls gives the execution order and a few statistics. With
//! `use_repr=False`, each tensor also has a safetensors file that is named after its path in the
//! tree, such as `LlamaForCausalLM.model.norm_inputs_args_0.safetensors`.

mod tensor_file;
mod tree;

pub(crate) use tensor_file::TraceTensorReader;
pub(crate) use tree::TraceTreeReader;
