//! Builds the tests' programs again for another architecture, by the commands that built them here.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{machine::Machine, shell};

/// What the harness leaves in the folder of each program that it has built.
const COMMAND: &str = ".command";

/// `root` has the machine's libraries. Returns the folder that stands in for `programs`.
pub fn build(machine: Machine, programs: &Path, root: &Path) -> Result<PathBuf> {
    let twins = programs.with_extension(machine.name);
    for entry in fs::read_dir(programs)? {
        let (from, name) = entry.map(|it| (it.path(), it.file_name()))?;
        let (to, Ok(command)) = (twins.join(name), fs::read_to_string(from.join(COMMAND))) else {
            continue;
        };
        if to.join(COMMAND).exists() {
            continue;
        }
        fs::create_dir_all(&to)?;
        let moved = command.replace(&*from.to_string_lossy(), &to.to_string_lossy());
        let (compiler, arguments) = moved.split_once('\n').context("a command")?;
        if let Some(mut command) = repeat(machine, compiler, root)? {
            shell::run(command.args(arguments.lines()))?;
            fs::write(to.join(COMMAND), moved)?;
        }
    }
    Ok(twins)
}

/// `None` for Rust, whose standard library is not at hand.
fn repeat(machine: Machine, compiler: &str, root: &Path) -> Result<Option<Command>> {
    let mut command = Command::new(match compiler {
        "gcc" | "g++" => machine.tool(compiler),
        "musl-gcc" => machine.tool("gcc"),
        "go" | "javac" => compiler.to_owned(),
        _ => return Ok(None),
    });
    let (name, at) = (machine.name, root.display());
    command.envs([("GOARCH", machine.debian), ("CC", &machine.tool("gcc")), ("CGO_ENABLED", "1")]);
    if compiler == "musl-gcc" {
        let specs =
            fs::read_to_string(root.join(format!("usr/lib/{name}-linux-musl/musl-gcc.specs")))?;
        let path = root.with_added_extension("specs");
        fs::write(&path, specs.replace("/usr/", &format!("{at}/usr/")))?;
        command.arg("-specs").arg(path);
    } else if ["gcc", "g++"].contains(&compiler) {
        let libraries = format!("{at}/usr/lib/{name}-linux-gnu");
        command.args(["-mbranch-protection=standard", "-idirafter", &format!("{at}/usr/include")]);
        command.args([format!("-L{libraries}"), format!("-Wl,-rpath-link={libraries}")]);
    }
    Ok(Some(command))
}
