//! The options that several commands share.

use crate::report::Language;
use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use clap::{Args, Command, FromArgMatches, ValueEnum};
use dump_engine::Engine;
use std::ffi::OsString;
use std::path::PathBuf;
use tracing::level_filters::LevelFilter;

/// The options of every command.
#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// Where to keep the index [default: dumpscope in the user's cache directory]
    #[arg(long, global = true, env = "DUMPSCOPE_INDEX_DIR", value_name = "DIR")]
    index_dir: Option<PathBuf>,
    /// The memory limit for caches and running jobs
    #[arg(
        long,
        global = true,
        env = "DUMPSCOPE_MEMORY",
        default_value = "2GiB",
        value_name = "SIZE"
    )]
    memory: ByteSize,
    /// off, error, warn, info, or debug, which logs each decision of an analysis and each request
    #[arg(
        long,
        global = true,
        env = "DUMPSCOPE_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    pub log_level: LevelFilter,
}

impl GlobalOptions {
    /// Parses `arguments`, which are only global options, and the environment.
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let command = Self::augment_args(Command::new("dumpscope").no_binary_name(true));
        let matches = command.try_get_matches_from(arguments).map_err(|error| {
            // The later lines refer to --help.
            let text = error.to_string();
            anyhow!("{}", text.trim_start_matches("error: ").lines().next().unwrap_or_default())
        })?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    pub fn get_index_directory(&self) -> Result<PathBuf> {
        if let Some(directory) = &self.index_dir {
            return Ok(directory.clone());
        }
        let cache_directory =
            dirs::cache_dir().context("the user has no cache directory; set --index-dir")?;
        Ok(cache_directory.join("dumpscope"))
    }

    pub fn create_engine(&self) -> Result<Engine> {
        Ok(Engine::new(&self.get_index_directory()?, self.memory.as_u64())?)
    }
}

/// The output formats of a single report.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Table,
    Json,
}

/// The output formats of an analysis whose report has no rows.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum AnalysisFormat {
    #[default]
    Table,
    Json,
    /// One self-contained file with the verdict, the evidence and its charts
    Html,
}

/// The output formats of an analysis whose report has rows.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum RowAnalysisFormat {
    #[default]
    Table,
    Json,
    Csv,
    /// One self-contained file with the verdict, the evidence and its charts
    Html,
}

#[derive(Args, Clone, Copy)]
pub struct LanguageOption {
    /// The language of the formats table and html
    #[arg(long, value_enum, default_value_t, env = "DUMPSCOPE_LANGUAGE")]
    pub language: Language,
}

/// The output formats of a report that has rows.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum RowFormat {
    #[default]
    Table,
    Json,
    Csv,
}
