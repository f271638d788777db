//! `memleak man`: one page for every command, made from their definitions.

use std::io::{self, Write};

use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

/// The sections that no command's definition holds.
const ENDING: &str = include_str!("ending.roff");

pub fn run(memleak: clap::Command) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(page(memleak)?.as_bytes())?)
}

fn page(memleak: clap::Command) -> io::Result<String> {
    let mut memleak = memleak.disable_help_subcommand(true);
    memleak.build();
    let man = Man::new(memleak.clone());
    let mut page = section(|out| man.render_title(out))?;
    // Hyphenation would split the names of options.
    page += ".nh\n.nr HY 0\n.ad l\n";
    page += &section(|out| man.render_name_section(out))?;
    page += &section(|out| man.render_synopsis_section(out))?;
    page += &section(|out| man.render_description_section(out))?;
    page += &examples(&memleak);
    for command in memleak.get_subcommands().filter(|command| !command.is_hide_set()) {
        page += &format!(".SH \"MEMLEAK {}\"\n", command.get_name().to_uppercase());
        let man = Man::new(command.clone().mut_arg("help", |help| help.hide(true)));
        for part in [
            section(|out| man.render_synopsis_section(out))?,
            section(|out| man.render_description_section(out))?,
            section(|out| man.render_options_section(out))?,
        ] {
            let demote = |line: &str| {
                if line.starts_with(".SH") { ".PP\n".to_owned() } else { format!("{line}\n") }
            };
            page.extend(part.lines().map(demote));
        }
        page += &examples(command);
    }
    Ok(page + ENDING)
}

fn section(render: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<String> {
    let mut roff = Vec::new();
    render(&mut roff)?;
    Ok(String::from_utf8_lossy(&roff).into_owned())
}

/// Unfilled, because the examples are laid out in columns.
fn examples(command: &clap::Command) -> String {
    let Some(text) = command.get_after_help() else { return String::new() };
    let mut roff = Roff::new();
    roff.control("PP", []).control("nf", []).text([roman(text.to_string())]).control("fi", []);
    roff.to_roff()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn has_every_option_of_every_command() {
        let page = page(Cli::command()).unwrap().replace("\\-", "-");
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let heading = format!(".SH \"MEMLEAK {}\"", command.get_name().to_uppercase());
            let section = page.split(&heading).nth(1).unwrap().split(".SH").next().unwrap();
            let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
            for option in shown.filter_map(clap::Arg::get_long) {
                assert!(section.contains(&format!("--{option}")), "{heading} lacks --{option}");
            }
        }
    }
}
