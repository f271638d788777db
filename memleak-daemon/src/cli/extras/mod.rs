//! The live view and the shell's helpers.

mod completions;
mod man;
mod top;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch and steer the daemon in the terminal
    Top(top::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page
    #[command(after_help = "Examples:\n  memleak man | man -l -     Read it without installing it")]
    Man,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Top(args) => args.run()?,
            Self::Completions(args) => args.run()?,
            Self::Man => man::run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
