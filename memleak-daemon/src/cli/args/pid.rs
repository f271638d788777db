//! The process that a command acts on: `4242`, `-p 4242` or `--pid 4242`.

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, Error, error::ErrorKind};

use crate::serve::settings::value;

/// The ids of the two spellings, and of the group that they make.
pub const SPELLINGS: [&str; 2] = ["bare_pid", "pid"];
pub const PROCESS: &str = "process";
const OPERAND: &str = "operand";

/// What follows a bare PID, or stands alone where the PID is an option.
pub trait Operand: Sized {
    /// Its name and help. `None` for a command that has none.
    fn describe(arg: Arg) -> Option<Arg>;
    fn parse(word: &str) -> Result<Self, String>;
}

impl Operand for () {
    fn describe(_: Arg) -> Option<Arg> {
        None
    }

    fn parse(_: &str) -> Result<Self, String> {
        Ok(())
    }
}

pub struct PidArgs<const NEEDED: bool, T = ()> {
    /// More than one only after [`several`].
    pub all: Vec<u32>,
    pub operand: T,
}

impl<T> PidArgs<true, T> {
    pub fn get(&self) -> u32 {
        self.all[0]
    }
}

impl<T> PidArgs<false, T> {
    pub fn get(&self) -> Option<u32> {
        self.all.first().copied()
    }
}

/// Lets either spelling be a list, with commas or repeated.
pub fn several(arg: Arg) -> Arg {
    arg.action(ArgAction::Append).value_delimiter(',')
}

impl<const NEEDED: bool, T: Operand> clap::Args for PidArgs<NEEDED, T> {
    fn augment_args(command: Command) -> Command {
        let [bare, named] = SPELLINGS.map(|id| Arg::new(id).value_name("PID"));
        let bare = bare.help("The process");
        let named = named.short('p').long("pid").help("The process, as an option");
        let named = named.value_parser(value::pid);
        if let Some(operand) = T::describe(Arg::new(OPERAND)) {
            // clap's `allow_missing_positional` would take the PID in `4242 --socket S new` for the
            // operand, so the words are told apart by their number.
            return command.arg(bare).arg(operand).arg(named.conflicts_with(OPERAND));
        }
        // The daemon has the option among its settings.
        let has_option = command.get_arguments().any(|arg| arg.get_id() == named.get_id());
        let group = ArgGroup::new(PROCESS).args(SPELLINGS).required(NEEDED);
        command.arg(bare.value_parser(value::pid)).args((!has_option).then_some(named)).group(group)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const NEEDED: bool, T: Operand> clap::FromArgMatches for PidArgs<NEEDED, T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let words = |id| matches.try_get_raw(id).ok().flatten().into_iter().flatten();
        let missing = |what: &str| Error::raw(ErrorKind::MissingRequiredArgument, what.to_owned());
        let mut given = Vec::from_iter(words(SPELLINGS[0]).chain(words(OPERAND)));
        let last = match T::describe(Arg::new(OPERAND)) {
            Some(_) => given.pop().ok_or_else(|| missing("an argument is missing"))?,
            None => Default::default(),
        };
        let operand = read(last, T::parse)?;
        let all = given.into_iter().chain(words(SPELLINGS[1])).map(|it| read(it, value::pid));
        match all.collect::<Result<Vec<_>, _>>()? {
            all if NEEDED && all.is_empty() => {
                Err(missing("an argument is missing; name the process first, or with --pid"))
            }
            all => Ok(Self { all, operand }),
        }
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

fn read<T>(word: &std::ffi::OsStr, parse: fn(&str) -> Result<T, String>) -> Result<T, Error> {
    let word = word.to_string_lossy();
    parse(&word).map_err(|why| {
        Error::raw(ErrorKind::ValueValidation, format!("invalid value '{word}': {why}"))
    })
}
