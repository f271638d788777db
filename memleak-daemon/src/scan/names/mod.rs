//! Carries the types of variables along their pointers, which names the fields on a path, and the
//! blocks at its end.

mod carry;
mod frames;
mod routes;
mod table;

pub use carry::find;
pub use routes::{NO_ROUTE, Route};
pub use table::Names;
