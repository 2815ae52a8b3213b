//! A link on the server: hash, send, and write what comes back.

use std::{collections::BTreeSet, env, time::Instant};

use anyhow::{Context, Result, bail};
use ltod_proto::{Job, LinkRequest, Outcome, OutputKind, PROTOCOL, Status, Summary};
use ltod_shared::ld64::flag;
use ltod_shared::outcome::binary_digest;
use tokio::runtime::Runtime;

use super::size_limit;
use crate::{
    cleanup,
    command_line::CommandLine,
    failure::{Cause, Changed, Refused},
    history::History,
    inputs::Inputs,
    job,
    memo::{Memo, MemoFile},
    names,
    outputs::{Held, Pieces, Prepared, Written, dependency_info, paths, staged::Staged},
    recording::RecordedLink,
    remote::{self, Conversation, Delivery, Disk, Start, chain},
    report::Report,
    search::Search,
    settings::Settings,
    target::Target,
    text,
    user_linker::{Finish, tally::Untold},
};

/// How often a link starts again because a file changed under it.
const RESTARTS: usize = 2;

/// Who writes the binary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finisher {
    Server,
    User,
    /// The user's linker only says whether it could.
    Trial,
}

#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub settings: &'a Settings,
    pub line: &'a CommandLine,
    /// What the search found for each of the line's inputs.
    pub paths: &'a [String],
    pub target: &'a Target,
    pub finisher: Finisher,
}

impl Link<'_> {
    /// If the link fails on its own merits, the error is [`Refused`].
    pub fn run(&self, search: &mut Search, report: &mut Report) -> Result<Summary> {
        // A worker of its own, so that connecting goes on while this thread hashes.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let ending = chain::link(self.settings, report, |settings, report| {
            let link = Link { settings, ..*self };
            let mut ending = link.attempt(&runtime, !settings.always_hash, search, report);
            for _ in 0..RESTARTS {
                if ending.as_ref().is_err_and(anyhow::Error::is::<Changed>) {
                    ending = link.attempt(&runtime, false, search, report);
                }
            }
            ending
        });
        runtime.shutdown_background();
        ending
    }

    fn attempt(
        &self,
        runtime: &Runtime,
        trust_memo: bool,
        search: &mut Search,
        report: &mut Report,
    ) -> Result<Summary> {
        let (settings, line, arch) = (self.settings, self.line, &self.target.arch);
        let connecting = runtime.spawn(remote::connect(settings.clone(), Start::IfNeeded));

        let started = Instant::now();
        let memo_file = MemoFile::new(
            &settings.dir,
            &working_directory()?,
            line.final_output(),
            arch,
        );
        let slice = line.is_slice().then_some(arch.as_str());
        let memo = memo_file.load().filter(|_| trust_memo).unwrap_or_default();
        let held = Held::new(memo.outputs);
        let mut inputs = Inputs::new(arch, job::wants_real_times(line), memo.inputs);
        inputs.check_size = size_limit::of_server(settings.clone(), runtime.handle().clone());
        let mut request = self.request(&held, &mut inputs).map_err(Refused::by_shim)?;
        report.time("hash", started);

        let started = Instant::now();
        let history = History::new(&settings.dir);
        let earlier = history.before_link(line.final_output(), slice);
        request
            .held
            .extend(earlier.held.map(|record| record.to_wire()));
        report.time("history", started);

        // A server that only stands in is not the one whose operator wants to know.
        let untold = report
            .server_reason
            .is_none()
            .then(|| Untold::take(&settings.dir));
        request.handovers = untold.as_ref().map(Untold::counts).unwrap_or_default();
        report.link_id = None;
        let mut disk = Disk::new(search, &mut inputs);
        let mut conversation = Conversation {
            settings,
            supplier: &mut disk,
            report,
        };
        let delivery = runtime.block_on(conversation.link(connecting, &request));
        if let Some(untold) = untold.filter(|_| report.link_id.is_none()) {
            untold.put_back(&settings.dir);
        }
        let Delivery { outcome, pieces } = delivery?;
        report.output_digest = binary_digest(&outcome).map(|digest| digest.to_string());
        self.record(request, disk);
        let summary = outcome.summary.clone().unwrap_or_default();
        report.add_summary(&summary);
        report.files_hashed += inputs.files_hashed;
        self.accept(&outcome)?;

        let started = Instant::now();
        let pieces = Pieces {
            downloaded: &pieces,
            held: &held,
            slice,
        };
        if self.finisher == Finisher::Trial {
            return self.finish(&outcome, &pieces, &inputs).map(|_| summary);
        }
        let outputs = self.write(&outcome, &pieces, &inputs, search)?;
        // Only the next link's speed depends on it, and LTOD_DIR may be read-only.
        let _ = memo_file.save(&Memo {
            inputs: inputs.hashed,
            outputs,
        });
        report.time("write", started);

        let started = Instant::now();
        let _ = history.keep(earlier, &outcome, pieces.downloaded, report);
        report.time("history", started);
        Ok(summary)
    }

    fn finishes_locally(&self) -> bool {
        self.finisher != Finisher::Server
    }

    fn lto_path(&self) -> Option<String> {
        let given = self.line.last(flag::OBJECT_PATH_LTO).map(String::from);
        given.or_else(|| job::default_lto_path(self.line, self.settings))
    }

    fn request(&self, held: &Held, inputs: &mut Inputs) -> Result<LinkRequest> {
        let job = Job {
            working_directory: working_directory()?,
            flags: job::flags(self.line, self.target, inputs)?,
            inputs: job::inputs(self.line, self.paths, inputs)?,
            tuning: Some(self.settings.tuning),
            finish_locally: self.finishes_locally(),
            default_lto_path: job::default_lto_path(self.line, self.settings).unwrap_or_default(),
            is_trial: self.finisher == Finisher::Trial,
        };
        Ok(LinkRequest {
            protocol: PROTOCOL,
            job: Some(job),
            held: held.digests(),
            ..LinkRequest::default()
        })
    }

    fn record(&self, request: LinkRequest, mut disk: Disk) {
        let Some((folder, job)) = self
            .settings
            .record
            .as_ref()
            .zip(request.job.filter(|it| !it.is_trial))
        else {
            return;
        };
        let exchanges = std::mem::take(&mut disk.exchanges);
        if let Err(error) = (RecordedLink { job, exchanges }).save(folder, &disk) {
            text::warning(format_args!(
                "cannot record in {}: {error:#}",
                folder.display()
            ));
        }
    }

    /// Passes on the server's text, if there are outputs to write.
    fn accept(&self, outcome: &Outcome) -> Result<()> {
        let has_binary = outcome
            .outputs
            .iter()
            .any(|output| output.kind() == OutputKind::Binary);
        let is_complete = if self.finishes_locally() {
            outcome.local_finish.is_some()
        } else {
            has_binary
        };
        match outcome.status() {
            Status::Linked if is_complete => {}
            Status::Failed => bail!(Refused {
                stage: Some(outcome.refusal()),
                stdout: outcome.stdout.to_vec(),
                stderr: self.readable(&outcome.stderr),
            }),
            Status::Unsupported => return Err(Cause::Input.because(&outcome.unsupported)),
            _ => return Err(Cause::Server.because("its answer is incomplete")),
        }
        if self.finisher != Finisher::Trial {
            text::print_stdout(&outcome.stdout);
            text::print_stderr(self.readable(&outcome.stderr));
        }
        Ok(())
    }

    /// The server has demangled all but Swift, which takes a program of the user's.
    fn readable(&self, said: &[u8]) -> Vec<u8> {
        let is_wanted = self.line.is_on(flag::DEMANGLE, flag::NO_DEMANGLE)
            && said.windows(3).any(|it| it == b"_$s");
        is_wanted
            .then(|| names::through_swift_demangle(said))
            .flatten()
            .unwrap_or_else(|| said.to_vec())
    }

    /// Every file is complete before the first takes its place, and the binary is the last.
    fn write(
        &self,
        outcome: &Outcome,
        pieces: &Pieces,
        inputs: &Inputs,
        search: &Search,
    ) -> Result<Vec<Written>> {
        let mut outputs: Vec<_> = outcome
            .outputs
            .iter()
            .filter(|output| paths::is_a_file(output))
            .collect();
        outputs.sort_by_key(|output| output.kind() == OutputKind::Binary);
        if self.finishes_locally() {
            outputs.retain(|output| output.kind() != OutputKind::LtoObject);
        }
        let mut prepared = Vec::new();
        for output in outputs {
            let path = paths::path_of(output, self.line, self.lto_path().as_deref())
                .filter(|path| !inputs.paths.contains(path) || path == self.line.output());
            let path = path
                .ok_or_else(|| Cause::Server.because("it sent an output that was not asked for"))?;
            prepared.push(pieces.prepare(output, path)?);
        }
        if self.finishes_locally() {
            prepared.extend(self.finish(outcome, pieces, inputs)?);
        }
        if let Some(path) = self.line.last(flag::DEPENDENCY_INFO) {
            let read = inputs.paths.iter().chain(&self.line.lists);
            let mut written: BTreeSet<_> =
                prepared.iter().map(|output| output.path.clone()).collect();
            written.extend(
                self.line
                    .last(flag::MAP)
                    .into_iter()
                    .chain([self.line.output()])
                    .map(String::from),
            );
            let records = dependency_info::encode(read, search.missed.iter(), written.iter());
            Staged::holding(path, &records)?.commit()?;
        }
        prepared
            .into_iter()
            .filter_map(|output| output.commit().transpose())
            .collect()
    }

    /// Runs the user's linker. Returns `lto.o`, if it is to be kept.
    fn finish(
        &self,
        outcome: &Outcome,
        pieces: &Pieces,
        inputs: &Inputs,
    ) -> Result<Option<Prepared>> {
        let plan = outcome
            .local_finish
            .as_ref()
            .context("the server sent no objects")?;
        let is_trial = self.finisher == Finisher::Trial;
        let is_kept = self.line.has(flag::OBJECT_PATH_LTO) || plan.has_default_lto_path;
        let kept_at = self.lto_path().filter(|_| is_kept && !is_trial);
        let kept_at = kept_at.as_deref();
        let (scratch, _watch) = cleanup::scratch_folder()?;
        let path = kept_at.map_or_else(
            || scratch.path().join("lto.o").display().to_string(),
            String::from,
        );
        let output = outcome
            .outputs
            .iter()
            .find(|output| output.kind() == OutputKind::LtoObject);
        // Anew, so that the time which the linker puts in the debug map stays the file's time.
        let lto_object = output
            .map(|output| pieces.prepare_anew(output, path))
            .transpose()?;
        let finish = Finish {
            linker: self
                .settings
                .linker
                .as_deref()
                .context("LTOD_LINKER is not set")?,
            line: self.line,
            paths: self.paths,
            target: self.target,
            inputs,
            working_directory: &working_directory()?,
            plan,
            is_trial,
        };
        // The name that Apple's linker gives an object that is not kept.
        let name = kept_at.unwrap_or("/tmp/lto.o");
        finish.run(
            lto_object
                .as_ref()
                .map(|object| (name, object.readable_at())),
        )?;
        Ok(lto_object.filter(|_| kept_at.is_some()))
    }
}

fn working_directory() -> Result<String> {
    let path = env::current_dir().context("cannot find the working directory")?;
    let path = path.into_os_string().into_string();
    path.map_err(|path| Cause::Input.because(format!("the folder {path:?} has no UTF-8 name")))
}
