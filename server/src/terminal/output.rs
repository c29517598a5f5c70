//! Results go to stdout and diagnostics to stderr. Control characters in text are escaped.

use dump_core::FileError;
use dump_engine::export::ExportError;
use dump_engine::formatting::escape_control_characters;
use itertools::Itertools;
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use tabwriter::TabWriter;

pub fn print_line(line: impl Display) -> io::Result<()> {
    write_line(&mut io::stdout(), line)
}

pub fn write_line(output: &mut dyn Write, line: impl Display) -> io::Result<()> {
    writeln!(output, "{}", escape_text(line))
}

/// Prints an empty line and then `heading`.
pub fn print_heading(heading: impl Display) -> io::Result<()> {
    print_line("")?;
    print_line(heading)
}

/// Prints `value` as one line of JSON.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut stdout, value)?;
    writeln!(stdout)?;
    stdout.flush()
}

/// Prints an HTML document, in which the template has escaped all text.
pub fn print_html(html: &str) -> io::Result<()> {
    // Line by line, so that control characters are still escaped if stdout is a terminal.
    html.lines().try_for_each(print_line)
}

/// Prints rows of cells in aligned columns.
pub fn print_table<R: IntoIterator<Item: Display>>(
    rows: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    write_table(&mut io::stdout().lock(), rows)
}

/// Writes a table that is indented by an empty first column.
pub fn write_indented_table<R: IntoIterator<Item = String>>(
    output: &mut dyn Write,
    rows: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    write_table(output, rows.into_iter().map(|row| std::iter::once(String::new()).chain(row)))
}

fn write_table<R: IntoIterator<Item: Display>>(
    output: &mut dyn Write,
    rows: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let mut table = TabWriter::new(&mut output).minwidth(0);
    for row in rows {
        writeln!(table, "{}", row.into_iter().map(escape_text).join("\t").trim_end())?;
    }
    table.flush()?;
    output.flush()
}

pub fn print_to_stderr(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", escape_text(line));
}

pub fn print_file_errors(errors: &[FileError]) {
    for error in errors {
        print_to_stderr(format_args!("problem: {error}"));
    }
}

/// Treats a closed stdout as success, so that a command that is piped to `head` keeps its status.
pub fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let io_error = match error.downcast_ref() {
        Some(ExportError::Write(io_error)) => Some(io_error),
        _ => error.downcast_ref::<io::Error>(),
    };
    io_error.is_some_and(|io_error| io_error.kind() == ErrorKind::BrokenPipe)
}

fn escape_text(text: impl Display) -> String {
    escape_control_characters(&text.to_string()).into_owned()
}
