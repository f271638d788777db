//! Verdicts on real programs, and the gate that rests on them.

mod corpus;
mod recording;
mod redis;
mod start_up;
