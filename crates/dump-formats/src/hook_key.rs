//! The key under which msprobe records a call.

use dump_core::model::{CallKind, Phase};
use dump_core::names::is_number;
use std::fmt;

/// The pass of a call that an entry records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Backward,
    /// The gradients of a module's parameters.
    ParametersGrad,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::Backward => "backward",
            Self::ParametersGrad => "parameters_grad",
        }
    }

    fn parse(text: &str) -> Option<Self> {
        [Self::Forward, Self::Backward, Self::ParametersGrad]
            .into_iter()
            .find(|direction| direction.name() == text)
    }
}

/// The fields of `Functional.log.0.forward` or `Module.layers.0.fc.Linear.backward.0`.
///
/// ```
/// use dump_formats::msprobe::HookKey;
/// let key = HookKey::parse("Module.layers.0.fc.Linear.backward.2").unwrap();
/// assert_eq!((key.module_path(), key.op_type(), key.call_index), (Some("layers.0.fc"), "Linear", Some(2)));
/// assert_eq!(key.get_counterpart().to_string(), "Module.layers.0.fc.Linear.forward.2");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HookKey<'a> {
    /// `Module` or `Cell`, or the kind of API, such as `Functional` or `Distributed`.
    pub namespace: &'a str,
    /// The API, or a module's path and class.
    pub name: &'a str,
    /// The number of earlier calls of `name`. Old releases do not count `parameters_grad`.
    pub call_index: Option<u32>,
    pub direction: Direction,
    /// Whether `call` precedes the direction, as for an API. For a module it follows.
    is_counter_first: bool,
}

impl<'a> HookKey<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        let parse_counter = |text: &str| if is_number(text) { text.parse().ok() } else { None };
        // The hyphen in the suffix `-op12` rejects a kernel's name without a scan of all of it.
        let (prefix, last) = key.split_at(key.rfind(['.', '-'])? + 1);
        let prefix = prefix.strip_suffix('.')?;
        let (head, second_last) = prefix.rsplit_once('.')?;
        let (head, call, direction, is_counter_first) = match Direction::parse(last) {
            Some(direction @ Direction::ParametersGrad) => (prefix, None, direction, false),
            Some(direction) => (head, Some(parse_counter(second_last)?), direction, true),
            None => (head, Some(parse_counter(last)?), Direction::parse(second_last)?, false),
        };
        let (family, name) = head.split_once('.')?;
        Some(Self { namespace: family, name, call_index: call, direction, is_counter_first })
    }

    pub fn kind(&self) -> CallKind {
        match self.direction {
            Direction::ParametersGrad => CallKind::Gradient,
            _ if self.is_module() => CallKind::Module,
            _ => CallKind::Operator,
        }
    }

    fn is_module(&self) -> bool {
        matches!(self.namespace, "Module" | "Cell")
    }

    /// The API, or the class of a module or primitive.
    pub fn op_type(&self) -> &'a str {
        self.split_path_and_class().map_or(self.name, |(_, class)| class)
    }

    /// The attribute path of a module, such as `layers.0.fc`. It is empty for the root module.
    pub fn module_path(&self) -> Option<&'a str> {
        if !self.is_module() {
            return None;
        }
        Some(self.split_path_and_class().map_or("", |(path, _)| path))
    }

    fn split_path_and_class(&self) -> Option<(&'a str, &'a str)> {
        if self.is_module() || self.namespace == "Primitive" {
            self.name.rsplit_once('.')
        } else {
            None
        }
    }

    /// The phase that the key implies. Recomputation and the optimizer also have forward keys.
    pub fn phase(&self) -> Phase {
        if self.direction == Direction::Forward { Phase::Forward } else { Phase::Backward }
    }

    /// Returns the backward key of a forward key, and the forward key of any other key.
    pub fn get_counterpart(&self) -> Self {
        let direction = match self.direction {
            Direction::Forward => Direction::Backward,
            Direction::Backward | Direction::ParametersGrad => Direction::Forward,
        };
        Self { direction, call_index: self.call_index.or(Some(0)), ..*self }
    }
}

impl fmt::Display for HookKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace: family, name, .. } = self;
        let direction = self.direction.name();
        match self.call_index {
            Some(call) if self.is_counter_first => write!(f, "{family}.{name}.{call}.{direction}"),
            Some(call) => write!(f, "{family}.{name}.{direction}.{call}"),
            None => write!(f, "{family}.{name}.{direction}"),
        }
    }
}
