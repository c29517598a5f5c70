//! What the name of a parameter says about it. Every match is on whole words.

use dump_core::names::is_graph_input;

/// The prefixes that MindSpore's optimizers put before a weight's name to name their own state.
const OPTIMIZER_STATE_PREFIXES: &[&str] = &[
    "moments",
    "moment",
    "moment1",
    "moment2",
    "adam_m",
    "adam_v",
    "lamb_m",
    "lamb_v",
    "accum",
    "stat",
    "mean_square",
    "mean_grad",
    "exp_avg",
    "max_exp_avg_sq",
    "vhat",
    "accu_grads",
    "accumulate_grads",
    "learning_rate",
    "ema",
];
/// The last word of a weight's name, ignoring a trailing `table`.
const WEIGHT_WORDS: &[&str] =
    &["weight", "weights", "bias", "gamma", "beta", "embedding", "kernel", "w", "b"];
/// Words that, like [`WEIGHT_WORDS`], mark a value that persists between iterations.
const STATE_WORDS: &[&str] = &[
    "table", "moment", "moments", "momentum", "adam", "accum", "moving", "running", "step", "rate",
    "lr", "scale", "counter", "power", "param", "decay",
];
/// The last two words of the name of a loss scale.
const LOSS_SCALE_SUFFIXES: &[[&str; 2]] =
    &[["loss", "scale"], ["scale", "sense"], ["scale", "value"]];
/// The words by which a parameter's name refers to a normalization layer.
const NORMALIZATION_WORDS: &[&str] = &[
    "norm",
    "norms",
    "normalization",
    "layernorm",
    "rmsnorm",
    "batchnorm",
    "groupnorm",
    "instancenorm",
    "prenorm",
    "postnorm",
    "qnorm",
    "knorm",
    "ln",
    "bn",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// A graph input, which MindSpore saves among the parameters.
    Batch,
    Weight,
    /// A moment or an accumulator that belongs to one weight.
    OptimizerState,
    /// A learning rate or its schedule.
    LearningRate,
    LossScale,
    /// Any other value that persists between iterations, such as a moving mean or a step counter.
    OtherState,
    /// The name is no evidence either way.
    Unknown,
}

impl VariableKind {
    /// Whether the name shows that the value persists between iterations.
    pub fn is_state(self) -> bool {
        !matches!(self, Self::Batch | Self::Unknown)
    }
}

/// Classifies the name of a parameter. For the scoped name of a call, the result is
/// [`VariableKind::LearningRate`] if the call is part of the learning rate's schedule.
pub fn classify_variable_name(name: &str) -> VariableKind {
    if is_graph_input(name) {
        return VariableKind::Batch;
    }
    let lowercase = name.to_ascii_lowercase();
    let words: Vec<&str> = split_words(&lowercase).collect();
    let last_word = words.iter().rfind(|&&word| word != "table");
    if words.array_windows().any(|pair| *pair == ["learning", "rate"]) {
        VariableKind::LearningRate
    } else if LOSS_SCALE_SUFFIXES.iter().any(|suffix| words.ends_with(suffix)) {
        VariableKind::LossScale
    } else if find_optimized_weight_name(name).is_some() {
        VariableKind::OptimizerState
    } else if last_word.is_some_and(|word| WEIGHT_WORDS.contains(word)) {
        VariableKind::Weight
    } else if words.iter().any(|word| WEIGHT_WORDS.contains(word) || STATE_WORDS.contains(word)) {
        VariableKind::OtherState
    } else {
        VariableKind::Unknown
    }
}

/// Returns the name of the weight that the optimizer state `name` belongs to.
pub fn find_optimized_weight_name(name: &str) -> Option<&str> {
    OPTIMIZER_STATE_PREFIXES
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix)?.strip_prefix(['_', '.']))
}

/// Whether a one-dimensional weight named `name` is a bias or the scale of a normalization layer.
///
/// It is, unless the name has the word `weight` and does not refer to a normalization layer.
pub fn is_bias_or_scale_name(name: &str) -> bool {
    let lowercase = name.to_ascii_lowercase();
    split_words(&lowercase).any(|word| NORMALIZATION_WORDS.contains(&word))
        || !split_words(&lowercase).any(|word| matches!(word, "weight" | "weights"))
}

/// Whether `name` is that of a weight of a mixture's experts, which ranks may divide among them.
pub fn is_expert_name(name: &str) -> bool {
    split_words(&name.to_ascii_lowercase()).any(|word| matches!(word, "expert" | "experts"))
}

/// Whether a monitor's record type, such as `param_updated`, denotes the value of a weight. Its
/// other parameter records, such as `exp_avg`, are optimizer state under the weight's name.
pub fn is_weight_record_type(record_type: &str) -> bool {
    split_words(record_type).next() == Some("param")
}

fn split_words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::VariableKind::*;
    use super::*;

    #[test]
    fn names_are_classified_by_whole_words() {
        for (name, expected) in [
            ("inputs0", Batch),
            ("fc1.weight", Weight),
            ("tok_embedding_table", Weight),
            ("W2", Weight),
            ("moment1.fc1.weight", OptimizerState),
            ("learning_rate", LearningRate),
            ("Default_optimizer-Adam_learning_rate-CosineDecay_Mul-op0", LearningRate),
            ("scale_sense", LossScale),
            ("bn.moving_mean", OtherState),
            ("beta1_power", OtherState),
            ("unbiased_labels", Unknown),
            ("status", Unknown),
        ] {
            assert_eq!(classify_variable_name(name), expected, "{name}");
        }
    }

    #[test]
    fn biases_and_normalization_scales_are_recognized_by_whole_words() {
        for (name, expected) in [
            ("fc1.bias", true),
            ("gamma", true),
            ("layers.0.input_layernorm.weight", true),
            ("encoder.LayerNorm.weight", true),
            ("bn1_weight", true),
            ("fc1.weight", false),
            ("normal_head.weight", false),
        ] {
            assert_eq!(is_bias_or_scale_name(name), expected, "{name}");
        }
    }

    #[test]
    fn optimizer_state_names_its_weight() {
        assert_eq!(find_optimized_weight_name("adam_v.fc1.weight"), Some("fc1.weight"));
        assert_eq!(find_optimized_weight_name("momentum"), None);
    }
}
