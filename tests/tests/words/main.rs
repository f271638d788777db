//! What a person reads and types: the report's one screen, the walk-through, and PIDs.

mod pids;
mod screen;
mod walk;
