//! The link pipeline. Its modules are its phases: `options`, `read`, `resolve`, `lto`, `emit`.

mod account;
mod diagnostics;
mod emit;
mod error;
#[doc(hidden)]
pub mod fuzz;
mod jobs;
mod lto;
mod options;
mod pipeline;
mod read;
mod resolve;
#[cfg(test)]
mod testing;
mod timeline;
mod workspace;

use anyhow::Result;
use async_trait::async_trait;
use ltod_proto::{File, Job, Lookup, Outcome, Progress, Refusal, Status};

pub use error::BlobLost;
pub use lto::Anticipation;
pub use workspace::Workspace;

use crate::{diagnostics::Diagnostics, error::Stop, options::Options, pipeline::Pipeline};

/// The shim at the other end of a link's stream.
#[async_trait]
pub trait Client: Send + Sync {
    /// Searches the client's library paths. The blobs of what it finds are in the lease on return.
    async fn look_up(&self, lookups: Vec<Lookup>) -> Result<Vec<Option<File>>>;

    fn progress(&self, progress: Progress);
}

pub struct Linked {
    /// Its stored pieces are in the lease.
    pub outcome: Outcome,
    /// Whether the outcome may stand for any later link of the same job and answers.
    pub cacheable: bool,
}

/// Runs one link, whose blobs are all in the lease, on a multi-threaded runtime.
///
/// A link that fails on its own merits is an outcome. An error means that the service failed.
pub async fn link(job: &Job, workspace: &Workspace, client: &dyn Client) -> Result<Linked> {
    let mut outcome = Outcome::default();
    let mut diagnostics = Diagnostics::default();
    let run = async {
        let options = Options::parse(job, &|blob| workspace.read_blob(blob))?;
        diagnostics = Diagnostics::new(&options);
        Pipeline::new(&options, workspace, client, &mut diagnostics, &mut outcome)
            .run(&job.inputs)
            .await?;
        anyhow::Ok(options.lto.cacheable())
    };
    let (status, cacheable) = match run.await.map_err(anyhow::Error::downcast) {
        Ok(cacheable) => (Status::Linked, cacheable),
        Err(Ok(Stop::Reported)) => (Status::Failed, false),
        Err(Ok(Stop::Failed(message))) => {
            diagnostics.error(&message);
            (Status::Failed, false)
        }
        Err(Ok(Stop::Unsupported(what))) => {
            outcome.unsupported = what;
            (Status::Unsupported, false)
        }
        Err(Err(error)) => return Err(error),
    };
    if status != Status::Linked {
        outcome.outputs.clear();
    }
    if status != Status::Failed {
        outcome.set_refusal(Refusal::Unspecified);
    }
    outcome.set_status(status);
    (outcome.stdout, outcome.stderr) = diagnostics.into_streams();
    Ok(Linked { outcome, cacheable })
}
