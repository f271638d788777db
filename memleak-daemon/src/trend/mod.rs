//! Age intervals, growth and verdicts. Pure: time is passed in.
