//! The name under which a call is shown: its module path and its type.

use crate::{Message, message};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The attributes under which MindSpore's training wrappers hold the model.
const WRAPPER_ATTRIBUTES: [&str; 2] = ["network", "_backbone"];
const BACKWARD_SUFFIX: &str = " (backward)";

/// A call's module path and type, such as `layers.0.attention › MatMul (backward)`. A weight or
/// another tensor with a name of its own keeps that name.
///
/// It is not unique, and its wording may change. The name in the dump identifies a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ReadableName(String);

impl ReadableName {
    /// Separates the module path from the type.
    pub const SEPARATOR: &'static str = " › ";

    /// `module_path` is a result of [`format_module_path`], and may be empty.
    pub fn new(module_path: &str, op_type: &str, is_backward: bool) -> Self {
        let separator = if module_path.is_empty() { "" } else { Self::SEPARATOR };
        let suffix = if is_backward { BACKWARD_SUFFIX } else { "" };
        Self([module_path, separator, op_type, suffix].concat())
    }

    /// Keeps `name` unchanged.
    pub fn verbatim(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_backward(&self) -> bool {
        self.0.ends_with(BACKWARD_SUFFIX)
    }

    /// Returns the module path, which may be empty, and the type or the tensor's own name.
    pub fn split_module_path(&self) -> (&str, &str) {
        let name = self.0.strip_suffix(BACKWARD_SUFFIX).unwrap_or(&self.0);
        name.rsplit_once(Self::SEPARATOR).unwrap_or(("", name))
    }

    /// Returns the name in a form that can be translated.
    pub fn to_message(&self) -> Message {
        match self.0.strip_suffix(BACKWARD_SUFFIX) {
            Some(name) => message!("name.backward", "%{name} (backward)", name = name),
            None => Message::verbatim(self),
        }
    }
}

impl fmt::Display for ReadableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Converts a [scope](crate::graph::scope) to the attribute path that Python code has for it:
/// `network-Llama/layers-CellList/0-Layer` to `layers.0`. The model itself has an empty path.
pub fn format_module_path(scope: &str) -> String {
    // The compiler puts the parts of an operator that it expanded in a scope of their own.
    if let Some(operator) = scope.strip_prefix("Expand/") {
        return operator.trim_start_matches('_').to_owned();
    }
    let is_wrapper = |&(attribute, class): &(&str, Option<&str>)| {
        class.is_some() && WRAPPER_ATTRIBUTES.contains(&attribute)
    };
    let segments = scope.split('/').filter(|segment| !is_gradient_segment(segment));
    let cells = segments.map(split_scope_segment).skip_while(is_wrapper);
    cells.map(|(attribute, _)| attribute).collect::<Vec<_>>().join(".")
}

/// Splits one segment of a scope into its attribute and, if it has one, its class: `fc1-Dense` into
/// `fc1` and `Dense`.
pub fn split_scope_segment(segment: &str) -> (&str, Option<&str>) {
    match segment.rsplit_once('-') {
        Some((attribute, class))
            if class.trim_start_matches('_').starts_with(char::is_uppercase) =>
        {
            (attribute, Some(class))
        }
        _ => (segment, None),
    }
}

/// Whether `segment` is `Grad_MatMul`, or `gradMatMul` in older releases: the scope that MindSpore
/// adds for the gradient of one operator.
fn is_gradient_segment(segment: &str) -> bool {
    let operator = segment.strip_prefix("Grad_").or_else(|| segment.strip_prefix("grad"));
    operator
        .is_some_and(|operator| operator.starts_with(char::is_uppercase) && !operator.contains('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn module_path_has_the_attributes_below_the_training_wrappers() {
        for (scope, expected) in [
            ("", ""),
            ("network-Llama", ""),
            ("network-Llama/layers-CellList/0-Layer/attention-Attention", "layers.0.attention"),
            ("network-WithLossCell/_backbone-LeNet/fc-Dense/Grad_BiasAdd", "fc"),
            ("network-WithLossCell/_loss_fn-MSELoss/gradSub", "_loss_fn"),
            ("network-Gan/critic-Critic/network-SequentialCell", "critic.network"),
            ("optimizer-Momentum", "optimizer"),
            ("grad_reducer-_Reducer", "grad_reducer"),
            ("Expand/_SumExt", "SumExt"),
            ("network/heads/en-de/gradient_gate", "network.heads.en-de.gradient_gate"),
        ] {
            assert_eq!(format_module_path(scope), expected, "{scope}");
        }
    }

    #[test]
    fn name_splits_into_the_parts_that_it_was_built_from() {
        for (module_path, is_backward, expected) in [
            ("layers.0.attention", false, "layers.0.attention › MatMul"),
            ("head", true, "head › MatMul (backward)"),
            ("", true, "MatMul (backward)"),
        ] {
            let name = ReadableName::new(module_path, "MatMul", is_backward);
            assert_eq!([name.as_str(), &name.to_message().to_string()], [expected; 2]);
            assert_eq!(name.split_module_path(), (module_path, "MatMul"));
            assert_eq!(name.is_backward(), is_backward);
        }
    }
}
