//! Shell completions.

use crate::support::{Cli, run_command};
use std::process::Command;

#[test]
fn bash_completes_an_option() {
    let script = Cli::default().run("completions", "bash", &[]).stdout;
    let press_tab = "COMP_WORDS=(dumpscope show --sl); COMP_CWORD=2
        _dumpscope dumpscope --sl show; echo \"${COMPREPLY[@]}\"";
    let completed = run_command(Command::new("bash").arg("-c").arg(script + press_tab));
    assert_eq!(completed.stdout, "--slice\n");
}
