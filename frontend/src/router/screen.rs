//! The screens that a URL can select.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Screen {
    /// `./`
    #[default]
    Runs,
    /// `runs/RUN`
    Run,
    /// `runs/RUN/STEP`
    Iteration,
    /// `runs/RUN/STEP/TENSOR`
    Tensor,
    /// `runs/RUN/model[/STEP[/TENSOR]]`
    Model,
    /// `runs/RUN/source[/STEP]`
    Source,
    /// `runs/RUN/diagnosis`
    Diagnosis,
    /// `runs/RUN/compare`
    Compare,
    /// `runs/RUN/verify`
    Verify,
    /// `runs/RUN/trend[/STEP[/TENSOR]]`
    Trend,
    /// `config`
    Config,
    NotFound,
}

impl Screen {
    /// The screens of a run that have a path segment, in the order of their tabs.
    pub const ANALYSES: [Self; 6] =
        [Self::Model, Self::Source, Self::Diagnosis, Self::Compare, Self::Verify, Self::Trend];

    /// The segment that names the screen, unless the length of the path selects it.
    pub fn path_segment(self) -> Option<&'static str> {
        match self {
            Self::Model => Some("model"),
            Self::Source => Some("source"),
            Self::Diagnosis => Some("diagnosis"),
            Self::Compare => Some("compare"),
            Self::Verify => Some("verify"),
            Self::Trend => Some("trend"),
            Self::Config => Some("config"),
            Self::Runs | Self::Run | Self::Iteration | Self::Tensor | Self::NotFound => None,
        }
    }

    /// Whether the screen displays the step in its path.
    pub fn has_step_parameter(self) -> bool {
        matches!(self, Self::Iteration | Self::Tensor | Self::Model | Self::Source | Self::Trend)
    }
}
