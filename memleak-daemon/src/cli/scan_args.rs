//! The options that steer a scan.

#[derive(clap::Args)]
pub struct ScanArgs {}
