//! The consumer of a config, which determines the rules that apply to it.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// MindSpore's `device_target`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Ascend,
    Gpu,
    Cpu,
}

impl Device {
    pub const ALL: [Self; 3] = [Self::Ascend, Self::Gpu, Self::Cpu];
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["Ascend", "GPU", "CPU"][*self as usize])
    }
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = if text.eq_ignore_ascii_case("npu") { "ascend" } else { text };
        let matches_name = |device: &Self| device.to_string().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(matches_name).ok_or("expected ascend, gpu or cpu")
    }
}

/// The consumer of a config.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A training job.
    Job {
        device: Device,
        /// The value of `MS_DIAGNOSTIC_DATA_PATH`, which is the fallback for an empty `path`.
        diagnostic_path: Option<&'a str>,
    },
    /// An extraction from an existing dump. No device limits apply, and `path` is ignored.
    Extract,
}

impl Target<'_> {
    pub(super) fn device(self) -> Option<Device> {
        match self {
            Self::Job { device, .. } => Some(device),
            Self::Extract => None,
        }
    }
}

impl From<Device> for Target<'_> {
    fn from(device: Device) -> Self {
        Self::Job { device, diagnostic_path: None }
    }
}
