//! Makes a struct, its keys and its flags from one list of settings.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, builder::StyledStr, parser::ValueSource};
use serde_json::Value;

use super::field::{Field, Item, Parser};

/// Declares a struct that is a [`Table`]. Each field is `name: Type = "key", parser`, and then
/// perhaps `default "text"` and `flag Arg`. With no default it is empty, or false.
macro_rules! settings {
    ($(#[$meta:meta])* $name:ident {$(
        $(#[$doc:meta])*
        $field:ident: $type:ty = $key:literal, $parse:expr
            $(, default $default:literal)? $(, flag $flag:expr)?;
    )+}) => {
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $field: $type),+ }

        impl Default for $name {
            fn default() -> Self {
                Self {$(
                    $field: None$(.or(Some($parse($default).expect("a valid default"))))?
                        .unwrap_or_default()
                ),+}
            }
        }

        impl $crate::serve::settings::table::Table for $name {
            fn settings() -> Vec<$crate::serve::settings::table::Setting<Self>> {
                use $crate::serve::settings::table::{Setting, finish, read, take};
                vec![$(Setting {
                    key: $key,
                    flag: None$(.or(Some($flag)))?.map(|flag| {
                        finish::<$type>(flag, $parse, None$(.or(Some($default)))?)
                    }),
                    read: |all, given| read(&mut all.$field, given, $parse),
                    take: |all, flags, id| take(&mut all.$field, flags, id),
                    printed: |all| $crate::serve::settings::field::Field::printed(&all.$field),
                }),+]
            }
        }
    };
}
pub(super) use settings;

pub struct Setting<T> {
    pub key: &'static str,
    pub flag: Option<Arg>,
    pub read: fn(&mut T, &Given) -> Result<(), String>,
    pub take: fn(&mut T, &ArgMatches, &str),
    pub printed: fn(&T) -> Value,
}

/// A key's values, as text. Only a list has other than one.
pub struct Given<'a> {
    pub values: Vec<String>,
    pub is_list: bool,
    /// The config file's folder, which relative paths start from.
    pub base: &'a Path,
}

pub trait Table: Default {
    fn settings() -> Vec<Setting<Self>>;

    fn flags() -> impl Iterator<Item = Arg> {
        Self::settings().into_iter().filter_map(|setting| setting.flag)
    }

    /// Changed by those of its flags that were given.
    fn with_flags(mut self, flags: &ArgMatches) -> Self {
        for Setting { flag, take, .. } in Self::settings() {
            flag.iter().for_each(|flag| take(&mut self, flags, flag.get_id().as_str()));
        }
        self
    }

    /// None if it has no such key.
    fn set(&mut self, key: &str, given: &Given) -> Option<Result<(), String>> {
        let setting = Self::settings().into_iter().find(|setting| setting.key == key)?;
        Some((setting.read)(self, given))
    }

    /// Every key with its value, which is null where none is set.
    fn values(&self) -> Vec<(&'static str, Value)> {
        Self::settings().iter().map(|setting| (setting.key, (setting.printed)(self))).collect()
    }
}

/// `--name VALUE`.
pub fn option(name: &'static str, value: &'static str, help: impl Into<StyledStr>) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help.into())
}

/// `--name`, with no value.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

/// Gives a flag what the rest of its declaration implies.
pub fn finish<F: Field>(mut flag: Arg, parse: Parser<F::Item>, default: Option<&str>) -> Arg {
    // Only in the help: a default that clap knew of would override the file.
    if let Some((help, default)) = flag.get_help().zip(default) {
        let help = format!("{help} [default: {default}]");
        flag = flag.help(help);
    }
    let flag = flag.value_parser(F::Item::for_flag(parse));
    if F::IS_LIST { flag.action(ArgAction::Append) } else { flag }
}

pub fn read<F: Field>(field: &mut F, given: &Given, parse: Parser<F::Item>) -> Result<(), String> {
    if given.is_list && !F::IS_LIST {
        return Err("expected one value, not a list".to_owned());
    }
    let mut items = given.values.iter().map(|text| parse(text));
    items.try_for_each(|item| item.map(|item| field.put(item.in_folder(given.base))))
}

pub fn take<F: Field>(field: &mut F, flags: &ArgMatches, id: &str) {
    if flags.value_source(id) != Some(ValueSource::DefaultValue) {
        let items = flags.get_many::<F::Item>(id).into_iter().flatten();
        items.for_each(|item| field.put(item.clone()));
    }
}
