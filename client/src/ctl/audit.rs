//! `ltoctl audit`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ltod_shared::outcome::differences;

use super::request::digests;
use crate::{
    failure::{Cause, Handover},
    recording::Playback,
    remote::Admin,
    settings::Settings,
    text,
};

#[derive(clap::Args)]
pub struct Audit {
    /// A folder that LTOD_RECORD wrote, or one .link file in it
    recording: PathBuf,
}

impl Audit {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        let playbacks = Playback::open_all(&self.recording)?;
        let namespace = Admin::open(settings).await?.1.namespace;
        let (mut audited, mut wrong) = (0, 0);
        for mut playback in playbacks {
            let (job, name) = (
                playback.link.job.clone(),
                playback.path.display().to_string(),
            );
            let cached = match digests(&job, false, &mut playback, settings).await {
                // A build's configure step makes links that are meant to fail.
                Err(error)
                    if error
                        .downcast_ref()
                        .is_some_and(|it: &Handover| it.cause == Cause::Input) =>
                {
                    text::print_stderr(format!("ltoctl: warning: {name}: {error}\n"));
                    continue;
                }
                cached => cached.context(name.clone())?,
            };
            let fresh = digests(&job, true, &mut playback, settings).await;
            let fresh = fresh.with_context(|| format!("{name}, from scratch"))?;
            let found = differences(&cached, &fresh);
            (audited, wrong) = (audited + 1, wrong + usize::from(!found.is_empty()));
            text::print_stdout(verdict(&name, &found));
        }
        ensure!(
            audited > 0,
            "none of the recorded links succeeds, so none was audited"
        );
        ensure!(
            wrong == 0,
            "in namespace {namespace}, the caches gave other bytes for {wrong} of {audited} links; \
             keep the recording, and run `ltoctl cache clear`"
        );
        Ok(format!("links audited: {audited}; namespace {namespace}\n"))
    }
}

pub fn verdict(name: &str, differences: &[String]) -> String {
    match differences {
        [] => format!("same       {name}\n"),
        _ => format!("DIFFERENT  {name}: {}\n", differences.join(", ")),
    }
}
