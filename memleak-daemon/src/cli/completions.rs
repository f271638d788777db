//! `memleak completions`.

use std::io::Write;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(memleak completions bash)
  memleak completions zsh > ~/.zfunc/_memleak
  memleak completions fish > ~/.config/fish/completions/memleak.fish")]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, mut memleak: clap::Command) -> anyhow::Result<()> {
        // The generator panics when a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut memleak, "memleak", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
