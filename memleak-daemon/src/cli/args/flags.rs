//! Lets a command take the flags of a table of settings.

use std::marker::PhantomData;

use clap::{ArgMatches, Command};

use crate::serve::settings::Table;

pub struct Flags<T>(ArgMatches, PhantomData<T>);

impl<T> Flags<T> {
    pub fn given(&self) -> &ArgMatches {
        &self.0
    }
}

impl<T> clap::FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}

impl<T: Table> clap::Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        command.args(T::flags())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
