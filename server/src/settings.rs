//! What `ltod serve` can be told.

use std::{num::NonZeroUsize, path::PathBuf};

use bytesize::ByteSize;
use clap::Args;
use humantime::Duration;

use crate::{logging::LogFormat, remote::RemoteCache};

#[derive(Args)]
pub struct Settings {
    /// A TOML file whose keys are the names of these flags
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Serve on this TCP address; port 0 takes any free port
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Serve on this Unix socket, to its owner alone
    #[arg(long, value_name = "PATH")]
    pub socket: Option<PathBuf>,
    /// The store's folder
    #[arg(long, value_name = "DIR")]
    pub data_dir: PathBuf,
    /// Evict the least recently used entries past this size
    #[arg(long, value_name = "SIZE", default_value = "10GiB")]
    pub max_cache_size: ByteSize,
    /// Exit after this long without a link
    #[arg(long, value_name = "TIME")]
    pub idle_timeout: Option<Duration>,
    /// How long running links get to finish after SIGTERM or `ltoctl stop`
    #[arg(long, value_name = "TIME", default_value = "10m")]
    pub drain_timeout: Duration,
    /// Take no more links once this file has changed, as after an upgrade of ltod or LLVM
    #[arg(long, value_name = "FILE")]
    pub exit_on_change: Option<PathBuf>,
    /// When idle, link this share of the cache's hits again from scratch, such as 0.01, and compare
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    pub audit_rate: f64,
    /// Serve Prometheus metrics at /metrics on this address, to anyone
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics_listen: Option<String>,
    /// How log lines are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    #[command(flatten, next_help_heading = "Workers")]
    pub executor: ltod_exec::Options,
    #[command(flatten, next_help_heading = "Farm")]
    pub farm: ltod_farm::Options,
    #[command(flatten, next_help_heading = "Remote cache")]
    pub remote: RemoteCache,
    #[command(flatten, next_help_heading = "Access")]
    pub access: Access,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: Limits,
}

#[derive(Args, Clone)]
pub struct Access {
    /// Require a bearer token from this file, whose lines read `TOKEN ROLE [NAMESPACE] [name=NAME]`
    #[arg(long, value_name = "FILE")]
    pub tokens: Option<PathBuf>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Require client certificates from the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,
    /// Listen beyond loopback with neither tokens nor client certificates
    #[arg(long)]
    pub allow_unauthenticated: bool,
    /// Listen beyond loopback although this host cannot sandbox workers
    #[arg(long)]
    pub allow_unsandboxed: bool,
}

#[derive(Args, Clone)]
pub struct Limits {
    /// Links that run at once [default: two for each core]
    #[arg(long, value_name = "N")]
    pub max_links: Option<NonZeroUsize>,
    /// Links that may wait for their turn; more are turned away
    #[arg(long, value_name = "N", default_value_t = 256)]
    pub max_queue: usize,
    /// Files and archive members in one link
    #[arg(long, value_name = "N", default_value_t = 250_000)]
    pub max_inputs: usize,
    /// One file or archive member, decompressed
    #[arg(long, value_name = "SIZE", default_value = "4GiB")]
    pub max_blob_size: ByteSize,
    /// All inputs of one link, decompressed
    #[arg(long, value_name = "SIZE", default_value = "32GiB")]
    pub max_link_size: ByteSize,
    /// One link from its request to its outcome, with uploads and waiting
    #[arg(long, value_name = "TIME", default_value = "3h")]
    pub link_timeout: Duration,
    /// How long a client may keep the server waiting for one message
    #[arg(long, value_name = "TIME", default_value = "2m")]
    pub client_timeout: Duration,
}

fn share(text: &str) -> anyhow::Result<f64> {
    let share = text.parse()?;
    anyhow::ensure!((0.0..=1.0).contains(&share), "a share is from 0 to 1");
    Ok(share)
}
