//! What shells and packages are told of the commands.

use std::{fs, path::PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use super::{
    failure::{Result, cannot},
    terminal::Out,
};
use crate::cli::Command;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result {
        // The generator panics if its writer fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "postino", &mut script);
        Out::with(false, |out| out.exact(&script))
    }
}

#[derive(clap::Args)]
pub struct Man {
    /// It gets postino.1, and a page for each command.
    folder: PathBuf,
}

impl Man {
    pub fn run(self) -> Result {
        fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Command::command(), &self.folder))
            .map_err(cannot("write to", &self.folder))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn the_examples_in_the_help_are_valid_commands() {
        Command::command().debug_assert();
        let command = Command::command();
        let helps = command.get_subcommands().filter_map(|it| it.get_after_help());
        let helps: Vec<_> = helps.map(ToString::to_string).collect();
        let lines = helps.iter().flat_map(|help| help.lines());
        let examples: Vec<_> = lines.filter(|line| line.starts_with("  postino ")).collect();
        assert!(examples.len() > 40);
        for example in examples {
            let words = shlex::split(example).unwrap();
            let words = words.iter().take_while(|word| !["|", "<", ">"].contains(&word.as_str()));
            if let Err(error) = Command::try_parse_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
