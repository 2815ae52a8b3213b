//! `ltoctl warm`.

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ltod_proto::{Input, Job, LinkRequest, Warming};

use super::request::{for_job, send};
use crate::{
    command_line::CommandLine,
    failure::{Cause, Handover},
    inputs::{Inputs, layout::Kind, read_layout},
    recording::Playback,
    remote::{Admin, Disk},
    report::Report,
    search::Search,
    settings::Settings,
    target::ARCHITECTURES,
    text,
};

/// Well under a server's limit on the inputs of one link.
const FILES_IN_A_REQUEST: usize = 500;

#[derive(clap::Args)]
pub struct Warm {
    /// Folders that LTOD_RECORD wrote; with --upload-only, any files and folders
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Only upload the objects, archives and libraries at these paths
    #[arg(long, conflicts_with = "pin")]
    upload_only: bool,
    /// Keep these links from eviction, in place of those that had the label before
    #[arg(long, value_name = "LABEL")]
    pin: Option<String>,
}

impl Warm {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        let warming = Warming {
            upload_only: self.upload_only,
            pin: self.pin.unwrap_or_default(),
            run: RandomState::new().hash_one(std::process::id()),
        };
        let mut report = Report::default();
        let (mut count, namespace) = (0, Admin::open(settings).await?.1.namespace);
        for path in &self.paths {
            count += if self.upload_only {
                upload(path, &warming, settings, &mut report).await?
            } else {
                link(path, &warming, settings, &mut report).await?
            };
        }
        let what = if self.upload_only { "files" } else { "links" };
        let bytes = bytesize::ByteSize(report.uploaded_bytes);
        Ok(format!(
            "{what} warmed: {count}; uploaded {bytes}; namespace {namespace}\n"
        ))
    }
}

fn request(job: Job, warming: &Warming) -> LinkRequest {
    LinkRequest {
        warming: Some(warming.clone()),
        ..for_job(job)
    }
}

async fn link(
    path: &Path,
    warming: &Warming,
    settings: &Settings,
    report: &mut Report,
) -> Result<usize> {
    let playbacks = Playback::open_all(path)?;
    let count = playbacks.len();
    for mut playback in playbacks {
        let (job, name) = (
            playback.link.job.clone(),
            playback.path.display().to_string(),
        );
        let sent = send(request(job, warming), &mut playback, settings, report).await;
        // A build's configure step makes links that are meant to fail.
        if let Err(error) = &sent
            && error
                .downcast_ref()
                .is_some_and(|it: &Handover| it.cause == Cause::Input)
        {
            text::print_stderr(format!("ltoctl: warning: {name}: {error}\n"));
        } else {
            sent.context(name)?;
        }
    }
    Ok(count)
}

async fn upload(
    path: &Path,
    warming: &Warming,
    settings: &Settings,
    report: &mut Report,
) -> Result<usize> {
    let mut files = Vec::new();
    find_files(path, &mut files).with_context(|| format!("cannot read {}", path.display()))?;
    let is_input =
        |file: &str, arch| read_layout(file, arch).is_ok_and(|it| it.kind != Kind::Other);
    files.retain(|file| is_input(file, None));
    ensure!(
        !files.is_empty(),
        "{} holds no object, archive or library",
        path.display()
    );
    let search = &mut Search::new(&CommandLine::default());
    for arch in ARCHITECTURES {
        for batch in files.chunks(FILES_IN_A_REQUEST) {
            let batch: Vec<_> = batch
                .iter()
                .filter(|file| is_input(file, Some(arch)))
                .cloned()
                .collect();
            let mut inputs = Inputs::new(arch, false, Default::default());
            let opened = inputs.open(&batch)?.into_iter();
            let offered = opened.map(|input| Input {
                file: Some(inputs.offer(input)),
                load: 0,
            });
            let job = Job {
                inputs: offered.collect(),
                ..Job::default()
            };
            send(
                request(job, warming),
                &mut Disk::new(search, &mut inputs),
                settings,
                report,
            )
            .await?;
        }
    }
    Ok(files.len())
}

/// Links to folders are not followed: an SDK is full of them, and they lead to nothing new.
fn find_files(path: &Path, files: &mut Vec<String>) -> Result<()> {
    if !fs::metadata(path)?.is_dir() {
        files.extend(path.to_str().map(String::from));
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if !entry.file_type()?.is_symlink() || entry.path().is_file() {
            find_files(&entry.path(), files)?;
        }
    }
    Ok(())
}
