//! The types that a setting may have: how each is read from a flag, and how it is printed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{builder::ValueParser, value_parser};
use regex::Regex;
use serde_json::{Value, json};

use super::value::name_of;
use crate::serve::log::{Format, Level};

pub type Parser<T> = fn(&str) -> Result<T, String>;

/// One value.
pub trait Item: Clone + Send + Sync + 'static {
    fn json(&self) -> Value;

    /// A flag is read as its key is, unless clap knows the type and can list its values.
    fn for_flag(parse: Parser<Self>) -> ValueParser {
        ValueParser::new(parse)
    }

    /// What it means in a config file in this folder.
    fn in_folder(self, _: &Path) -> Self {
        self
    }
}

macro_rules! items {
    ($($type:ty: |$it:ident| $json:expr $(, $flag:expr)?;)+) => {$(
        impl Item for $type {
            fn json(&self) -> Value {
                let $it = self;
                json!($json)
            }

            $(fn for_flag(_: Parser<Self>) -> ValueParser {
                $flag.into()
            })?
        }
    )+};
}

items! {
    u32: |it| it;
    u64: |it| it;
    usize: |it| it;
    String: |it| it;
    Regex: |it| it.as_str();
    Duration: |it| humantime::format_duration(*it).to_string();
    bool: |it| it, value_parser!(bool);
    Level: |it| name_of(it), value_parser!(Level);
    Format: |it| name_of(it), value_parser!(Format);
}

impl Item for PathBuf {
    fn json(&self) -> Value {
        json!(self.to_string_lossy())
    }

    fn for_flag(_: Parser<Self>) -> ValueParser {
        ValueParser::path_buf()
    }

    fn in_folder(self, folder: &Path) -> Self {
        folder.join(self)
    }
}

/// One value, perhaps one, or a list.
pub trait Field {
    type Item: Item;
    const IS_LIST: bool = false;

    /// Adds to a list, and replaces anything else.
    fn put(&mut self, item: Self::Item);
    /// Null where nothing is set.
    fn printed(&self) -> Value;
}

impl<T: Item> Field for T {
    type Item = T;

    fn put(&mut self, item: T) {
        *self = item;
    }

    fn printed(&self) -> Value {
        self.json()
    }
}

impl<T: Item> Field for Option<T> {
    type Item = T;

    fn put(&mut self, item: T) {
        *self = Some(item);
    }

    fn printed(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::json)
    }
}

impl<T: Item> Field for Vec<T> {
    type Item = T;
    const IS_LIST: bool = true;

    fn put(&mut self, item: T) {
        self.push(item);
    }

    fn printed(&self) -> Value {
        self.iter().map(T::json).collect()
    }
}
