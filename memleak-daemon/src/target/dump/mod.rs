//! A core file, from the kernel or from `gcore`. Nothing in it is trusted.

mod files;
mod headers;
mod notes;
mod space;
#[cfg(test)]
mod tests;

pub use space::Dump;
