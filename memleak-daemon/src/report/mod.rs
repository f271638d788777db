//! Renders a report in each format.
