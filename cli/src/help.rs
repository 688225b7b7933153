//! The top-level `--help`, which lists the commands by job. clap itself can only give one flat list.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::args::Cli;
use crate::commands::GROUPS;

/// The parser for the whole command line.
pub(crate) fn parser() -> Command {
    let parser = Cli::command();
    let styles = parser.get_styles();
    let header = styles.get_header();
    let literal = styles.get_literal();
    let width = parser.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);

    let mut list = String::new();
    for (heading, modules) in GROUPS {
        let _ = writeln!(list, "{header}{heading}:{header:#}");
        for name in modules.iter().map(|module| module.replace('_', "-")) {
            let about = parser.find_subcommand(&name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(list, "  {literal}{name:width$}{literal:#}  {about}");
        }
        list.push('\n');
    }
    let options = format!("{header}Options:{header:#}\n{{options}}");
    parser.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}{{after-help}}"
    ))
}
