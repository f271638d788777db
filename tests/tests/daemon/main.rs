//! `memleak daemon` and its clients.

mod alerts;
mod auto;
mod census;
mod commands;
mod evidence;
mod fates;
mod hostile;
mod hung;
mod lifecycle;
mod metrics;
mod privileges;
mod prometheus;
mod release;
mod selectors;
mod services;
mod support;
mod unprobed;
