//! Runs the commands that the README and the manual show.
//!
//! Each page gets a scratch directory that holds the demo as `dumps`. A fenced block with
//! `title="NAME"` is written to that file. In an `sh` block, each `dumpscope` or `curl` command must
//! exit with 0, or with the N of its closing `# exit N`. One that serves, or names an absolute path
//! or a variable, only has its options checked.

use crate::support::{Cli, Server, run_command};
use dump_testkit::{Dump, unpack_demo_dumps};
use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// The server's URL in the manual.
const DEFAULT_URL: &str = "http://127.0.0.1:8642/";

fn list_pages() -> Vec<PathBuf> {
    let list =
        |directory: PathBuf| directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let all = list(WORKSPACE.into()).chain(list(Path::new(WORKSPACE).join("docs")));
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// What follows the opening fence of each block, and the block's content.
fn iter_code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn depends_on_user_environment(command: &str) -> bool {
    let mut words = command.split([' ', '=']).map(|word| word.trim_matches(['\'', '"']));
    command.starts_with("dumpscope serve")
        || command.contains('$')
        || words.any(|word| word.starts_with(['/', '~']))
}

/// A scratch directory that holds the demo as `dumps`.
pub fn create_demo_directory() -> Dump {
    let directory = Dump::default();
    std::os::unix::fs::symlink(unpack_demo_dumps(), directory.path().join("dumps")).unwrap();
    directory
}

pub fn build_shell_command(script: &str, directory: &Path, cli: &Cli) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_dumpscope")).parent().unwrap();
    let mut command = Command::new("bash");
    command.args(["-o", "pipefail", "-c", script]).current_dir(directory);
    command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    command.env("DUMPSCOPE_INDEX_DIR", cli.index_directory.path()).env("no_proxy", "*");
    command
}

/// The script that checks a command, and the status that it must end with.
fn build_check_script(command: &str, server: &LazyCell<Server>) -> Option<(String, i32)> {
    let (command, comment) = command.split_once(" # ").unwrap_or((command, ""));
    let status = comment.strip_prefix("exit ").map_or(0, |status| status[..1].parse().unwrap());
    match (command.split(' ').next()?, depends_on_user_environment(command)) {
        ("dumpscope", false) => Some((command.to_owned(), status)),
        // The options before `--help` are parsed first, so an unknown one still fails.
        ("dumpscope", true) => {
            let first_command = command.split(['|', '>', '&', ';']).next()?;
            Some((format!("{} --help", first_command.replace('$', "\\$")), 0))
        }
        ("curl", false) if command.contains(DEFAULT_URL) => Some((
            command.replacen("curl", "curl --fail", 1).replace(DEFAULT_URL, &server.url),
            status,
        )),
        _ => None,
    }
}

#[test]
fn the_commands_work_as_printed() {
    let server: LazyCell<Server> = LazyCell::new(|| {
        let server = Cli::default().start_server(&[]);
        server.wait_until_indexed();
        server
    });
    let (cli, mut failures, mut count) = (Cli::default(), Vec::new(), 0);
    for page in list_pages() {
        let directory = create_demo_directory();
        for (kind, content) in iter_code_blocks(&fs::read_to_string(&page).unwrap()) {
            if let Some((_, title)) = kind.split_once("title=") {
                directory.write_file(title.trim_matches('"'), content);
            }
            let script = if kind == "sh" { content.replace("\\\n", " ") } else { String::new() };
            for (command, status) in
                script.lines().filter_map(|line| build_check_script(line.trim(), &server))
            {
                let output =
                    run_command(&mut build_shell_command(&command, directory.path(), &cli));
                count += 1;
                if output.status != status {
                    let page = page.file_name().unwrap().display();
                    failures.push(format!(
                        "{page}: `{command}` gave {}: {}",
                        output.status, output.stderr
                    ));
                }
            }
        }
    }
    assert!(failures.is_empty() && count > 20, "of {count} commands:\n{}", failures.join("\n"));
}

/// The anchor that GitHub gives to a heading.
fn format_anchor(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    anchor
}

#[test]
fn every_link_within_the_repository_has_a_target() {
    let (mut broken_links, mut link_count) = (Vec::new(), 0);
    for page in list_pages() {
        let prose: String = fs::read_to_string(&page).unwrap().split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(format_anchor);
            link_count += 1;
            if !target.exists() || !(anchor.is_empty() || anchors.any(|name| name == anchor)) {
                broken_links.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken_links.is_empty() && link_count > 100, "of {link_count}: {broken_links:#?}");
}

fn read_reference() -> String {
    fs::read_to_string(format!("{WORKSPACE}/docs/cli.md")).unwrap()
}

#[test]
fn the_reference_names_every_command_option_and_variable() {
    let reference = read_reference();
    let help = |command: &[&str]| {
        run_command(Cli::default().build_command().args(command).arg("--help")).stdout
    };
    let top = help(&[]);
    let listed =
        top.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help"].contains(name)) {
        let text = help(&[name]);
        assert!(reference.contains(&format!("## {name}\n")), "docs/cli.md lacks {name}");
        assert!(text.contains(&format!("  dumpscope {name}")), "the help of {name} has no example");
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        for word in words.filter(|word| word.starts_with("--") || word.starts_with("DUMPSCOPE_")) {
            assert!(reference.contains(word), "docs/cli.md lacks {word} of {name}");
        }
    }
}

#[test]
fn the_reference_names_every_field_of_each_commands_json() {
    let (reference, cli, directory) = (read_reference(), Cli::default(), create_demo_directory());
    let section =
        |title: &str| reference.split("\n## ").find(|part| part.starts_with(title)).unwrap();
    let commands = [
        "index dumps/multi-rank",
        "stats dumps/multi-rank",
        "stats dumps/multi-rank --parameters",
        "show dumps/nan/rank_0/*/0/2/Exp.*.output.0.*",
        "diagnose dumps/multi-rank",
        "check dumps/multi-rank",
        "verify dumps/multi-rank",
        "compare dumps/multi-rank/rank_0 dumps/multi-rank/rank_1",
        "config dumps/nan/rank_0/.dump_metadata/data_dump.json --against dumps/multi-rank",
        "extract dumps/multi-rank --out copy",
    ];
    let mut lacking = Vec::new();
    for command in commands {
        let text =
            [section("For every command"), section(command.split(' ').next().unwrap())].concat();
        let output = run_command(&mut build_shell_command(
            &format!("dumpscope {command} --format json"),
            directory.path(),
            &cli,
        ));
        let first = output.parse_json_lines().swap_remove(0);
        let unnamed =
            first.as_object().unwrap().keys().filter(|key| !text.contains(&format!("`{key}`")));
        lacking.extend(unnamed.map(|key| format!("{key} of {command}")));
    }
    assert!(lacking.is_empty(), "docs/cli.md lacks {lacking:#?}");
}
