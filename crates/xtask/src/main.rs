//! Set-up and chores, one module for each command. Nothing here is part of the product.

mod arm;
mod bench;
mod container;
mod demo;
mod licences;
mod package;
mod python;
mod setup;
mod slurm;
mod test;
mod wheel;
mod workspace;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Builds, tests and packages dumpscope.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Demo(demo::Demo),
    Test(test::Test),
    TestArm(arm::TestArm),
    TestPython(test::TestPython),
    Bench(bench::Bench),
    Package(package::Package),
    Slurm(slurm::Slurm),
    Container(container::Container),
}

fn main() -> Result<()> {
    let task = Task::parse();
    let sh = Shell::new()?;
    sh.change_dir(workspace::get_root());
    match task {
        Task::Demo(task) => task.run(&sh),
        Task::Test(task) => task.run(&sh),
        Task::TestArm(task) => task.run(&sh),
        Task::TestPython(task) => task.run(&sh),
        Task::Bench(task) => task.run(&sh),
        Task::Package(task) => task.run(&sh),
        Task::Slurm(task) => task.run(&sh),
        Task::Container(task) => task.run(&sh),
    }
}
