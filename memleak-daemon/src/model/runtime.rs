//! A runtime that has a collected heap of its own, and its memory by category.

use serde::{Deserialize, Serialize};

pub use super::names::Use;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Runtime {
    /// With its version, where that is known.
    pub name: String,
    /// Why its heap's objects are not among the types, as a clause. Null if they are.
    pub not_counted: Option<String>,
    /// What looks into its heap with its own tools. `PID` stands for the process.
    pub next_command: String,
    pub categories: Vec<Area>,
}

impl Runtime {
    pub fn new(name: &str, command: &str, categories: Vec<Area>) -> Self {
        let (name, next_command) = (name.to_owned(), command.to_owned());
        Self { name, next_command, categories, not_counted: None }
    }

    /// A category's entry, or zeros.
    pub fn area(&self, category: Use) -> Area {
        let found = self.categories.iter().find(|area| area.category == category);
        found.copied().unwrap_or(Area { category, ..Area::default() })
    }

    /// Go is the one that does not compile as it runs, and so needs no warming up.
    pub fn warms_up(&self) -> bool {
        self.name != "Go"
    }

    pub fn is_java(&self) -> bool {
        self.categories.iter().any(|area| area.category == Use::Metaspace)
    }

    /// A category's name for people.
    pub fn title(&self, category: Use) -> String {
        match category {
            Use::Heap if self.is_java() => "the Java heap".to_owned(),
            Use::Heap => format!("{}'s own heap", self.name.split(' ').next().unwrap_or_default()),
            Use::Metaspace => "metaspace".to_owned(),
            Use::CodeCache => "the code cache".to_owned(),
            Use::Threads => "threads' stacks".to_owned(),
            Use::Collector => "the collector, and other mappings".to_owned(),
            Use::Buffers if self.is_java() => "direct buffers".to_owned(),
            Use::Buffers => "external buffers".to_owned(),
            Use::Malloc => "other malloc".to_owned(),
        }
    }

    /// Says that its objects are not counted, if they are not.
    pub fn uncounted(&self) -> Option<String> {
        self.not_counted.as_ref()?;
        Some(format!("the objects in {} are not counted", self.title(Use::Heap)))
    }

    pub fn command(&self, pid: u32) -> String {
        self.next_command.replace("PID", &pid.to_string())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Area {
    pub category: Use,
    /// All of its address space; the part that allows access; and the part of that in RAM.
    pub reserved_bytes: u64,
    pub committed_bytes: u64,
    pub resident_bytes: u64,
    /// Lately. Null before there is a trend.
    pub resident_growth_bytes_per_second: Option<f64>,
}

impl Area {
    /// Another category, with each figure made from this one's.
    pub fn map(self, category: Use, figure: impl Fn(u64) -> u64) -> Self {
        let [reserved_bytes, committed_bytes, resident_bytes] =
            [self.reserved_bytes, self.committed_bytes, self.resident_bytes].map(figure);
        Self { category, reserved_bytes, committed_bytes, resident_bytes, ..self }
    }
}

impl Use {
    pub const ALL: [Self; 7] = [
        Self::Heap,
        Self::Metaspace,
        Self::CodeCache,
        Self::Threads,
        Self::Collector,
        Self::Buffers,
        Self::Malloc,
    ];
}

pub fn is_the_jdks(class: &str) -> bool {
    ["java.", "javax.", "jdk.", "sun.", "com.sun."].iter().any(|prefix| class.starts_with(prefix))
}
