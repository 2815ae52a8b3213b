//! `ltoctl replay`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ltod_proto::{Output, OutputKind};
use ltod_shared::ld64::flag;

use super::request::{for_job, send};
use crate::{
    outputs::{Held, Pieces, paths},
    recording::{Playback, RecordedLink},
    remote::{Admin, Delivery},
    report::Report,
    settings::Settings,
    text,
};

#[derive(clap::Args)]
pub struct Replay {
    /// A folder that LTOD_RECORD wrote, or one .link file in it
    recording: PathBuf,
    /// Where to write the outputs, under their base names
    #[arg(long, value_name = "FOLDER", default_value = "replayed")]
    into: PathBuf,
}

impl Replay {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        let (playbacks, mut written) = (Playback::open_all(&self.recording)?, String::new());
        let (_, info) = Admin::open(settings).await?;
        // Standard output is the list of files.
        text::print_stderr(format!(
            "ltoctl: replaying in namespace {}\n",
            info.namespace
        ));
        for mut playback in playbacks {
            let (job, name) = (
                playback.link.job.clone(),
                playback.path.display().to_string(),
            );
            let sent = send(
                for_job(job),
                &mut playback,
                settings,
                &mut Report::default(),
            )
            .await;
            let Delivery { outcome, pieces } = sent.context(name)?;
            text::print_stdout(&outcome.stdout);
            text::print_stderr(&outcome.stderr);
            let pieces = Pieces {
                downloaded: &pieces,
                held: &Held::new(Vec::new()),
                slice: None,
            };
            fs::create_dir_all(&self.into).with_context(|| self.into.display().to_string())?;
            for output in &outcome.outputs {
                if let Some(name) = base_name(output, &playback.link) {
                    let path = self.into.join(name).display().to_string();
                    written += &format!("{path}\n");
                    pieces.prepare(output, path)?.commit()?;
                }
            }
        }
        Ok(written)
    }
}

/// A recording comes from a stranger, so none of its folders is used.
fn base_name(output: &Output, link: &RecordedLink) -> Option<String> {
    let binary = Path::new(link.value(flag::O)?).file_name()?.to_str()?;
    let suffix = match output.kind() {
        OutputKind::Binary => "",
        OutputKind::LtoObject => ".lto.o",
        OutputKind::Map => ".map",
        OutputKind::Remarks => ".remarks",
        OutputKind::Temporary if paths::is_temporary(&output.suffix) => &output.suffix,
        _ => return None,
    };
    Some(format!("{binary}{suffix}"))
}
