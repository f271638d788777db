//! Finds who holds the live blocks, by reading the target's memory.
