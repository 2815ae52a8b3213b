//! Where `--remote-cache` points.

mod s3;

use anyhow::{Context, bail, ensure};
use ltod_store::{Remote, RemoteTier};

#[derive(clap::Args)]
pub struct RemoteCache {
    /// A cache shared with other servers, behind the store: s3://BUCKET[/PREFIX] or grpc[s]://HOST:PORT
    #[arg(long, value_name = "URL")]
    remote_cache: Option<String>,
    /// Also write there; everyone who reads it trusts this server
    #[arg(long)]
    remote_cache_write: bool,
    /// An S3 setting, such as endpoint, region or allow_http, over its AWS_ variable
    #[arg(long, value_name = "KEY=VALUE")]
    remote_cache_option: Vec<String>,
}

impl RemoteCache {
    /// Sends no request, so a server starts while the cache is down.
    pub fn tier(&self, farm: &ltod_farm::Options) -> anyhow::Result<Option<RemoteTier>> {
        let Some(url) = &self.remote_cache else {
            ensure!(
                !self.remote_cache_write,
                "--remote-cache-write needs --remote-cache"
            );
            return Ok(None);
        };
        // Its own, because the threads that wait for it may be all that the server's has.
        let runtime = (tokio::runtime::Builder::new_multi_thread().worker_threads(2))
            .enable_all()
            .build()?;
        let runtime = Box::leak(Box::new(runtime)).handle().clone();
        let _inside = runtime.enter();
        let remote = self.connect(url, farm).context("--remote-cache")?;
        let tier = RemoteTier::new(remote, self.remote_cache_write, runtime.clone());
        Ok(Some(tier))
    }

    fn connect(&self, url: &str, farm: &ltod_farm::Options) -> anyhow::Result<Box<dyn Remote>> {
        match url.split_once("://") {
            Some(("s3", place)) => Ok(Box::new(s3::Bucket::new(place, &self.remote_cache_option)?)),
            Some(("grpc" | "grpcs", _)) => Ok(Box::new(ltod_farm::RemoteCache::new(url, farm)?)),
            _ => bail!("expected s3://BUCKET[/PREFIX] or grpc[s]://HOST:PORT"),
        }
    }
}
