//! One frame of a call stack.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Language;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The module's file name.
    pub module: Option<Arc<str>>,
    #[serde(default)]
    pub inlined: bool,
    /// Its code, or the user, says that it only passes the allocation on. Others are known by name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wrapper: bool,
    /// The module's place in its process's `modules`.
    pub module_index: Option<u32>,
    /// The return address less one, as the module's ELF file counts addresses; outside any module,
    /// as the process does. A call's inlined frames share it.
    pub offset: Option<u64>,
    #[serde(default)]
    pub language: Language,
    /// Under a runtime: the installed package that it belongs to, or [`Language::own_package`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Arc<str>>,
}
