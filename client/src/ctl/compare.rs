//! `ltoctl compare`: whether two builds of one LLVM release may share an identity.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use ltod_proto::{Job, Tuning};
use ltod_shared::outcome::differences;

use super::{audit::verdict, request::digests};
use crate::{
    cleanup,
    command_line::CommandLine,
    inputs::Inputs,
    job,
    recording::Playback,
    remote::{Admin, Disk, Supplier},
    search::Search,
    settings::Settings,
    target::{ARCHITECTURES, Target},
    text,
};

const SAMPLE: &str = include_str!("sample.c");
const LEVELS: [&str; 2] = ["-O2", "-Oz"];
/// So that even the sample has several shards.
const SHARD_SIZE: u32 = 100;

#[derive(clap::Args)]
pub struct Compare {
    /// Also these links of your own: a folder that LTOD_RECORD wrote
    recording: Option<PathBuf>,
    /// The clang that compiles the sample to bitcode
    #[arg(long, value_name = "PROGRAM", default_value = "clang")]
    clang: PathBuf,
}

impl Compare {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        ensure!(
            settings.server.is_some(),
            "set LTOD_SERVER to the server that the per-user one is to be compared with"
        );
        let playbacks = self
            .recording
            .as_deref()
            .map(Playback::open_all)
            .transpose()?;
        let (sides, mut identities) = (
            [settings.clone(), settings.for_per_user_server()],
            Vec::new(),
        );
        for side in &sides {
            let (_, info) = Admin::open(side).await?;
            let (name, version, llvm) = (side.server_name(), info.version, info.llvm_version);
            text::print_stdout(format!(
                "{name}: ltod {version}, LLVM {llvm}, namespace {}\n",
                info.namespace
            ));
            identities.push(info.shard_identity);
        }
        let ((folder, _watch), mut all_agree) = (cleanup::scratch_folder()?, true);
        for (arch, level) in ARCHITECTURES
            .into_iter()
            .flat_map(|arch| LEVELS.map(|level| (arch, level)))
        {
            let object = self.compile(folder.path(), arch, level)?;
            let mut inputs = Inputs::new(arch, false, Default::default());
            let job = sample_job(object, arch, &mut inputs)?;
            let search = &mut Search::new(&CommandLine::default());
            let name = format!("the sample for {arch} at {level}");
            all_agree &= agree(&name, &job, &mut Disk::new(search, &mut inputs), &sides).await?;
        }
        for mut playback in playbacks.unwrap_or_default() {
            let (job, name) = (
                playback.link.job.clone(),
                playback.path.display().to_string(),
            );
            all_agree &= agree(&name, &job, &mut playback, &sides).await?;
        }
        ensure!(
            all_agree,
            "these servers give different bytes, so they must not have the same --llvm-identity"
        );
        Ok(match identities[0] == identities[1] {
            true => "They agree, and they share cached shards and farms.\n".into(),
            false => "They agree. With the same ltod and the same --llvm-identity, they would share cached shards and farms.\n".into(),
        })
    }

    fn compile(&self, folder: &Path, arch: &str, level: &str) -> Result<String> {
        let (source, object) = (
            folder.join("sample.c"),
            folder.join(format!("{arch}{level}.o")),
        );
        fs::write(&source, SAMPLE)?;
        let mut clang = Command::new(&self.clang);
        clang.args([
            &format!("--target={arch}-apple-macos12"),
            level,
            "-g",
            "-flto=full",
            "-c",
        ]);
        let ran = clang.arg(source).arg("-o").arg(&object).output();
        let ran = ran.with_context(|| {
            format!("cannot run {}; name one with --clang", self.clang.display())
        })?;
        ensure!(
            ran.status.success(),
            "cannot compile the sample: {}",
            String::from_utf8_lossy(&ran.stderr)
        );
        Ok(object.display().to_string())
    }
}

fn sample_job(object: String, arch: &str, inputs: &mut Inputs) -> Result<Job> {
    let flags = format!(
        "-arch {arch} -platform_version macos 12.0 12.0 -dylib -undefined dynamic_lookup -object_path_lto lto.o -o sample"
    );
    let words: Vec<_> = flags
        .split(' ')
        .chain([object.as_str()])
        .map(OsString::from)
        .collect();
    let (line, paths) = (CommandLine::parse(&words)?, [object]);
    Ok(Job {
        working_directory: "/".into(),
        flags: job::flags(&line, &Target::infer(&line, &paths)?, inputs)?,
        inputs: job::inputs(&line, &paths, inputs)?,
        tuning: Some(Tuning {
            shard_size: SHARD_SIZE,
            ..Tuning::default()
        }),
        ..Job::default()
    })
}

async fn agree(
    name: &str,
    job: &Job,
    supplier: &mut dyn Supplier,
    sides: &[Settings; 2],
) -> Result<bool> {
    let mut outcomes = Vec::new();
    for side in sides {
        let outcome = digests(job, true, supplier, side).await;
        outcomes.push(outcome.with_context(|| format!("{name}, on {}", side.server_name()))?);
    }
    let found = differences(&outcomes[0], &outcomes[1]);
    text::print_stdout(verdict(name, &found));
    Ok(found.is_empty())
}
