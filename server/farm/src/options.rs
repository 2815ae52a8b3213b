//! Where the farm is, and how to use it.

use std::{num::NonZeroU64, path::PathBuf};

/// Not `Debug`, since headers hold secrets.
#[derive(Clone, clap::Args)]
#[group(id = "farm")]
pub struct Options {
    /// Compile shards on this Remote Execution API farm: grpc://HOST:PORT, or grpcs:// for TLS
    #[arg(long, value_name = "URL")]
    pub remote_executor: Option<String>,

    /// The farm's instance name
    #[arg(long, value_name = "NAME")]
    pub remote_instance_name: Option<String>,

    /// A platform property that selects the farm's workers; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub remote_platform: Vec<(String, String)>,

    /// A header for each call to the farm; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub remote_header: Vec<String>,

    /// Trust the authorities in this PEM file, and not the system's, for the farm
    #[arg(long, value_name = "FILE")]
    pub remote_tls_ca: Option<PathBuf>,

    /// Show the farm this PEM client certificate
    #[arg(long, value_name = "FILE")]
    pub remote_tls_cert: Option<PathBuf>,

    /// The client certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    pub remote_tls_key: Option<PathBuf>,

    /// Run this ltod of the workers' image [default: send ltod and LLVM as inputs]
    #[arg(long, value_name = "PATH")]
    pub remote_program: Option<String>,

    /// Do not sandbox the compiler on the farm, whose kernel cannot or which does so itself
    #[arg(long)]
    pub remote_unsandboxed: bool,

    /// Actions to keep in flight; about twice the farm's cores
    #[arg(long, value_name = "N", default_value = "64")]
    pub remote_actions: NonZeroU64,

    /// Shards share an action until they hold this many IR instructions
    #[arg(long, value_name = "N", default_value = "10000")]
    pub remote_batch_size: NonZeroU64,

    /// Give up on an attempt at an action after this long, its wait in the farm's queue included
    #[arg(long, value_name = "TIME", default_value = "2m")]
    pub remote_timeout: humantime::Duration,

    /// Try a slow or lost action this many more times before compiling its shards here
    #[arg(long, value_name = "N", default_value_t = 2)]
    pub remote_retries: u32,
}

/// The error never repeats `text`, which may be a secret.
pub(crate) fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
