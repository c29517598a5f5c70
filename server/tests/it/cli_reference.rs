//! Generates the marked regions of `docs/cli.md`, from clap's definitions and from real output.
//!
//! A region lies between `<!-- generated: KIND ARGUMENTS -->` and `<!-- end -->`. With
//! `INSTA_UPDATE=always`, as for the snapshots, the test rewrites the page instead of failing.

use crate::docs::{WORKSPACE, build_shell_command, create_demo_directory};
use crate::support::{Cli, run_command};
use clap::{Arg, Command};
use itertools::Itertools;
use serde_json::{Map, Value};
use std::fs;

const REGION_START: &str = "<!-- generated: ";
const REGION_END: &str = "<!-- end -->";
const LINE_WIDTH: usize = 100;
/// The fields of a location that a nested object omits. The example of `stats` has them all.
const OMITTED_LOCATION_FIELDS: &str = "run execution graph op_type op_name occurrence io slot arg \
                                       item file run_id step_id tensor_id";

fn format_row(cells: &[String]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn format_command_table(root: &Command) -> String {
    let rows = root.get_subcommands().map(|command| {
        let name = command.get_name();
        format_row(&[format!("[`{name}`](#{name})"), command.get_about().unwrap().to_string()])
    });
    format!("| Command | Purpose |\n| --- | --- |\n{}", rows.collect::<String>())
}

/// Removes `[LABEL: text]` from `help`, and returns the text.
fn take_annotation(help: &mut String, label: &str) -> Option<String> {
    let (before, rest) = help.split_once(&format!(" [{label}: "))?;
    let (text, after) = rest.split_once(']')?;
    let text = text.to_owned();
    *help = format!("{before}{after}");
    Some(text)
}

fn format_argument_row(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help());
    let mut help = help.unwrap_or_else(|| panic!("{argument} has no help")).to_string();
    let variable = argument.get_env().map(|name| name.display().to_string());
    let variable = variable.or(take_annotation(&mut help, "env"));
    let mut default = take_annotation(&mut help, "default").unwrap_or_default();
    if argument.get_action().takes_values() {
        if let [value] = argument.get_default_values() {
            default = format!("`{}`", value.display());
        }
        let choices = argument.get_possible_values();
        let choices = choices.iter().map(|choice| match choice.get_help() {
            Some(help) => format!("<br>`{}`: {help}", choice.get_name()),
            None => format!("<br>`{}`", choice.get_name()),
        });
        help.extend(choices);
    }
    if let Some(variable) = variable {
        let (name, remark) = variable.split_at(variable.find(',').unwrap_or(variable.len()));
        help.push_str(&format!("<br>Variable: `{name}`{remark}"));
    }
    format_row(&[format!("`{argument}`"), default, help.replace('*', "\\*")])
}

fn format_argument_table(command: &Command, is_global: bool) -> String {
    let rows = command
        .get_arguments()
        .filter(|argument| argument.is_global_set() == is_global && argument.get_id() != "help")
        .map(format_argument_row);
    format!("| Argument | Default | Meaning |\n| --- | --- | --- |\n{}", rows.collect::<String>())
}

fn format_usage(command: &mut Command) -> String {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let about = command.get_about().unwrap();
    format!("{about}.\n\n```text\n{usage}\n```\n\n{}", format_argument_table(command, false))
}

/// Joins `entries` into lines of [`LINE_WIDTH`]. An entry of several lines shares none of them.
fn wrap_entries(entries: &[String], [open, close]: [char; 2], indent: &str) -> String {
    let one_line = format!("{open}{}{close}", entries.join(", "));
    if !one_line.contains('\n') && indent.len() + one_line.chars().count() <= LINE_WIDTH - 20 {
        return one_line;
    }
    let lines = entries.iter().cloned().coalesce(|line, entry| {
        let joined = format!("{line}, {entry}");
        let fits = !joined.contains('\n') && indent.len() + joined.chars().count() <= LINE_WIDTH;
        if fits { Ok(joined) } else { Err((line, entry)) }
    });
    let body = lines.collect_vec().join(&format!(",\n{indent}  "));
    format!("{open}\n{indent}  {body}\n{indent}{close}")
}

fn abbreviate_object(fields: &Map<String, Value>, depth: usize, max_fields: usize) -> String {
    let indent = "  ".repeat(depth);
    let is_location = depth > 0 && fields.contains_key("step_id") && fields.contains_key("file");
    let mut entries = fields
        .iter()
        .filter(|(key, _)| !is_location || !OMITTED_LOCATION_FIELDS.split(' ').contains(&&***key))
        .take(max_fields)
        .map(|(key, value)| format!("{key:?}: {}", abbreviate_json(value, depth + 1)))
        .collect_vec();
    if entries.len() < fields.len() {
        entries.push("…".to_owned());
    }
    wrap_entries(&entries, ['{', '}'], &indent)
}

/// Formats `value`, with `…` for the parts of lists and of nested objects that it omits. Floats are
/// rounded, so that the page does not depend on the order of a sum.
fn abbreviate_json(value: &Value, depth: usize) -> String {
    match value {
        Value::Object(fields) if depth <= 1 => abbreviate_object(fields, depth, usize::MAX),
        Value::Object(fields) if fields.len() <= 5 => abbreviate_object(fields, depth, 5),
        Value::Object(fields) => abbreviate_object(fields, depth, 0),
        Value::Array(items) => {
            let count = if items.first().is_some_and(Value::is_object) { 1 } else { 4 };
            let entries = items.iter().take(count).map(|item| match item {
                Value::Object(fields) if depth <= 1 => abbreviate_object(fields, depth, 8),
                _ => abbreviate_json(item, depth),
            });
            let ellipsis = (items.len() > count).then(|| "…".to_owned());
            format!("[{}]", entries.chain(ellipsis).join(", "))
        }
        Value::Number(number) if number.is_f64() => {
            let rounded = format!("{:.3e}", number.as_f64().unwrap());
            Value::from(rounded.parse::<f64>().unwrap()).to_string()
        }
        _ => value.to_string(),
    }
}

fn format_json_example(arguments: &str) -> String {
    let (cli, directory) = (Cli::default(), create_demo_directory());
    let command = format!("dumpscope {arguments} --format json");
    let output = run_command(&mut build_shell_command(&command, directory.path(), &cli));
    let comment =
        if output.status == 0 { String::new() } else { format!("  # exit {}", output.status) };
    let json = abbreviate_json(&output.parse_json_lines()[0], 0);
    format!("```sh\n{command}{comment}\n```\n\n```js\n{json}\n```\n")
}

fn generate_region(directive: &str) -> String {
    let mut root = dumpscope::build_command().disable_help_subcommand(true);
    root.build();
    match directive.split_once(' ').unwrap_or((directive, "")) {
        ("commands", "") => format_command_table(&root),
        ("global-options", "") => format_argument_table(&root, true),
        ("usage", name) => format_usage(root.find_subcommand_mut(name).unwrap()),
        ("json", arguments) => format_json_example(arguments),
        _ => panic!("unknown region `{directive}`"),
    }
}

fn regenerate_page(page: &str) -> String {
    let mut parts = page.split(REGION_START);
    let mut result = parts.next().unwrap().to_owned();
    for part in parts {
        let (directive, rest) = part.split_once(" -->").unwrap();
        let (_, prose) = rest.split_once(REGION_END).unwrap();
        let content = generate_region(directive);
        result += &format!("{REGION_START}{directive} -->\n{content}\n{REGION_END}{prose}");
    }
    result
}

#[test]
fn the_generated_regions_are_current() {
    let path = format!("{WORKSPACE}/docs/cli.md");
    let page = fs::read_to_string(&path).unwrap();
    let expected = regenerate_page(&page);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return fs::write(path, expected).unwrap();
    }
    let first_difference = page.lines().zip(expected.lines()).find(|(old, new)| old != new);
    assert!(
        page == expected,
        "docs/cli.md is stale; rerun this test with INSTA_UPDATE=always: {first_difference:#?}"
    );
}

#[test]
fn every_command_has_its_usage_and_an_example_of_its_json() {
    let page = fs::read_to_string(format!("{WORKSPACE}/docs/cli.md")).unwrap();
    for command in dumpscope::build_command().get_subcommands() {
        let has_format = command.get_arguments().any(|argument| argument.get_id() == "format");
        let kinds = if has_format { &["usage", "json"][..] } else { &["usage"] };
        for kind in kinds {
            let marker = format!("{REGION_START}{kind} {} ", command.get_name());
            assert!(page.contains(&marker), "docs/cli.md lacks `{marker}-->`");
        }
    }
}
