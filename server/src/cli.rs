//! Parses the command line, dispatches it, and converts the result to an exit code.

use crate::commands::{
    check, compare, completions, config, diagnose, extract, index, serve, show, stats, verify,
};
use crate::options::GlobalOptions;
use crate::terminal::output::{is_broken_pipe, print_to_stderr};
use anyhow::Result;
use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};
use dump_engine::Status;
use std::ffi::OsString;
use tracing::level_filters::LevelFilter;

const EXAMPLES: &str = "\
Examples:
  dumpscope serve /data/dumps               Browse every run
  dumpscope diagnose RUN                    Where did the NaN originate?
  dumpscope compare RUN GOOD                Where does it first differ?
  dumpscope verify RUN                      Did a kernel compute a wrong result?
  dumpscope check RUN --reference GOOD      What drifts or spikes?
  dumpscope check RUN --only odd_rank       Which rank is the outlier?
  dumpscope show FILE                       What is in this tensor?

Exit status: 0 no finding; 1 a finding; 2 an error or an incomplete result.";

/// Finds where a MindSpore or PyTorch training run went wrong, from its tensor dump.
#[derive(Parser)]
#[command(version, arg_required_else_help = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: GlobalOptions,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::ServeCommand),
    Index(index::IndexCommand),
    Stats(stats::StatsCommand),
    Show(show::ShowCommand),
    Compare(compare::CompareCommand),
    Check(check::CheckCommand),
    Diagnose(diagnose::DiagnoseCommand),
    Verify(verify::VerifyCommand),
    Config(config::ConfigCommand),
    Extract(extract::ExtractCommand),
    Completions(completions::CompletionsCommand),
}

/// Returns clap's definition of the command line, from which the manual's reference is generated.
pub fn build_command() -> clap::Command {
    Cli::command()
}

/// Runs the command and returns its exit code. The first of `arguments` is the program's name.
pub fn run_command_line(arguments: &[OsString]) -> u8 {
    let Cli { command, options } = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => return report_usage_error(error, arguments),
    };
    // `serve` has its own log format.
    if !matches!(command, Command::Serve(_)) {
        init_logging(options.log_level);
    }
    convert_to_exit_code(match command {
        Command::Serve(command) => command.run(&options),
        Command::Index(command) => command.run(&options),
        Command::Stats(command) => command.run(&options),
        Command::Show(command) => command.run(&options),
        Command::Compare(command) => command.run(&options),
        Command::Check(command) => command.run(&options),
        Command::Diagnose(command) => command.run(&options),
        Command::Verify(command) => command.run(&options),
        Command::Config(command) => command.run(&options),
        Command::Extract(command) => command.run(&options),
        Command::Completions(command) => command.run(Cli::command()),
    })
}

/// Warnings are printed at any `level`, because one may be the only explanation of status 2.
fn init_logging(level: LevelFilter) {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_max_level(level.max(LevelFilter::WARN))
        .without_time()
        .with_target(false)
        .init();
}

/// Prints an error in the arguments, followed by the examples of the subcommand that they name.
fn report_usage_error(mut error: clap::Error, arguments: &[OsString]) -> u8 {
    // Clap suggests `--` before an unknown option, which would turn the option into a path.
    error.remove(ContextKind::Suggested);
    _ = error.print();
    if error.get(ContextKind::Usage).is_some() {
        let cli = Cli::command();
        let subcommand = arguments.iter().skip(1).find_map(|name| cli.find_subcommand(name));
        if let Some(examples) = subcommand.unwrap_or(&cli).get_after_help() {
            print_to_stderr("");
            examples.to_string().lines().for_each(print_to_stderr);
        }
    }
    error.exit_code() as u8
}

fn convert_to_exit_code(result: Result<Status>) -> u8 {
    let status = match result {
        Ok(status) => status,
        Err(error) if is_broken_pipe(&error) => Status::Success,
        Err(error) => {
            format!("error: {error:#}").lines().for_each(print_to_stderr);
            Status::Incomplete
        }
    };
    match status {
        Status::Success => 0,
        Status::Finding => 1,
        Status::Incomplete => 2,
    }
}
