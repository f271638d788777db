//! Runs made of entries, taken through the books to their verdicts.

mod headline;
mod history;
mod run;
mod windows;
