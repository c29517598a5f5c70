//! The job configuration that MindSpore records in `.dump_metadata`.

use crate::directory::{
    CONFIG_DIRECTORY, DUMP_CONFIG_FILE, ENVIRONMENT_FILE, MetadataPath, TensorDirectory,
};
use dump_core::FileError;
use dump_core::config::{Device, DumpConfig, MAX_CONFIG_BYTES, Target, validate_dump_config};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// MindSpore 1.2 stores the config once, in this subdirectory of the dump root.
const LEGACY_CONFIG_DIRECTORY: &str = ".metadata";

/// The content of [`ENVIRONMENT_FILE`].
#[derive(Default, Deserialize)]
struct Environment {
    device_target: Option<String>,
    ms_version: Option<String>,
}

/// The configuration of the first job that dumped into a run.
#[derive(Default)]
pub struct StoredConfig {
    /// The dump config as JSON text.
    pub text: Option<String>,
    pub device: Option<Device>,
    pub ms_version: Option<String>,
    pub errors: Vec<FileError>,
}

impl StoredConfig {
    /// Returns `None` if there is no valid dump config. An extraction stores its own config, which
    /// the source's device may not accept.
    pub fn parse_dump_config(&self) -> Option<DumpConfig> {
        let text = self.text.as_ref()?.as_bytes();
        let mut targets = self.device.map(Target::from).into_iter().chain([Target::Extract]);
        targets.find_map(|target| validate_dump_config(text, target).config)
    }

    /// Reads the configuration of the rank that `directory` belongs to.
    pub(super) fn read(run_root: &Path, directory: &TensorDirectory) -> Self {
        let parents = list_config_directories(run_root, directory);
        let mut errors = Vec::new();
        let mut read_first_existing_file = |name: &str| {
            for parent in &parents {
                let file = MetadataPath::new(parent, name);
                match directory.read_metadata_file(&file, MAX_CONFIG_BYTES as u64) {
                    Some(Ok(bytes)) => return Some(bytes),
                    Some(Err(error)) => {
                        errors.push(directory.create_metadata_error(&file, error));
                        break;
                    }
                    None => {}
                }
            }
            None
        };
        let text = read_first_existing_file(DUMP_CONFIG_FILE)
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let environment: Environment = read_first_existing_file(ENVIRONMENT_FILE)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        Self {
            text,
            device: environment.device_target.and_then(|name| name.parse().ok()),
            ms_version: environment.ms_version,
            errors,
        }
    }
}

/// Returns the directories that may contain the config of `directory`, in order of precedence.
pub(super) fn list_config_directories(
    run_root: &Path,
    directory: &TensorDirectory,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(rank_path) = directory.get_rank_path() {
        paths.push(rank_path.join(CONFIG_DIRECTORY));
    }
    paths.push(run_root.join(LEGACY_CONFIG_DIRECTORY));
    paths
}
