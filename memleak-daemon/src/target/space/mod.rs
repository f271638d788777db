//! A process's memory, wherever it is read from.

#[cfg(test)]
mod bytes;
mod contract;
mod live;
mod resident;

#[cfg(test)]
pub use bytes::Bytes;
pub use contract::{AddressSpace, Visit};
pub use live::{Gone, Live};
