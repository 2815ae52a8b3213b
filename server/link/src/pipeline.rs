//! One link, phase by phase.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc, time::Instant};

use anyhow::{Context, Result};
use ltod_proto::{Input, Outcome, Output, OutputKind, Progress, Refusal, Summary};
use ltod_shared::ld64::flag;
use prost::Message;
use tokio::task::{block_in_place, spawn_blocking};

use crate::{
    Client, account,
    diagnostics::Diagnostics,
    emit::{self, Program},
    lto::{Generated, GeneratedObject, Lto, Mode},
    options::{Merging, Options},
    read::{Hints, Origin, Reader},
    resolve::{Resolved, resolve},
    timeline::Timeline,
    workspace::Workspace,
};

pub struct Pipeline<'a> {
    options: &'a Options,
    workspace: &'a Workspace,
    client: &'a dyn Client,
    diagnostics: &'a mut Diagnostics,
    outcome: &'a mut Outcome,
    reader: Reader<'a>,
    hints: Hints,
    timeline: Timeline,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        options: &'a Options,
        workspace: &'a Workspace,
        client: &'a dyn Client,
        diagnostics: &'a mut Diagnostics,
        outcome: &'a mut Outcome,
    ) -> Self {
        Self {
            options,
            workspace,
            client,
            diagnostics,
            outcome,
            reader: Reader::new(options, workspace, client),
            hints: Hints::default(),
            timeline: Timeline::start(),
        }
    }

    pub async fn run(mut self, inputs: &[Input]) -> Result<()> {
        self.read(inputs).await?;
        let before = self.diagnostics.clone();
        if let Some(symbol) = self.build(self.options.lto.merging.clone()).await? {
            // The merged program may lose the last reference to it.
            *self.diagnostics = before;
            self.outcome.outputs.clear();
            let reason = format!("the planned shards leave {symbol} undefined");
            self.build(Some(Merging::Because(reason))).await?;
        }
        self.summary().jobs = std::mem::take(&mut self.workspace.jobs.lock());
        let mut phases_ms = self.timeline.totals();
        // Readers of the report count on these wherever shards were cut.
        if phases_ms.contains_key("plan") {
            for phase in ["merge", "head", "split"] {
                phases_ms.entry(phase.to_owned()).or_default();
            }
        }
        self.summary().phases_ms = phases_ms;
        let explains_failure = self.diagnostics.check().is_err();
        let strict = self.options.has(flag::STRICT_AUTO_LINK);
        self.hints
            .report(self.diagnostics, explains_failure || strict);
        self.diagnostics.check()
    }

    /// Returns the undefined symbol that a planned link has failed on, if any.
    async fn build(&mut self, merging: Option<Merging>) -> Result<Option<String>> {
        let (resolved, generated) = self.resolve_and_generate(merging).await?;
        let undefined =
            (resolved.undefined.clone()).filter(|_| generated.mode == Some(Mode::Planned));
        let is_error = (self.options.flags.last(flag::UNDEFINED)).is_none_or(|it| it == "error");
        if self.options.finish_locally && is_error && undefined.is_some() {
            return Ok(undefined);
        }
        resolved.trace(&self.reader.inputs, &self.options.flags, self.diagnostics);
        self.report_generated(&generated);
        self.diagnostics.check()?;

        self.outcome.set_refusal(Refusal::Emitter);
        let mut objects = Cow::from(&generated.objects);
        if !resolved.class_stubs.is_empty() {
            let stubs =
                || emit::class_stubs(&resolved.class_stubs, &self.options.target, self.workspace);
            objects.to_mut().push(block_in_place(stubs)?);
        }
        // Remembering takes a core that the emitter leaves idle.
        let (kept, workspace) = (generated.clone(), self.workspace.clone());
        let remembered = spawn_blocking(move || kept.remember(&workspace));
        self.emit(&resolved, &generated, &objects).await?;
        remembered.await??;
        if self.diagnostics.has_undefined_symbol {
            self.outcome.set_refusal(Refusal::Undefined);
        }
        Ok(undefined.filter(|_| self.diagnostics.check().is_err()))
    }

    async fn emit(
        &mut self,
        resolved: &Resolved,
        generated: &Generated,
        objects: &[GeneratedObject],
    ) -> Result<()> {
        let started = self.begin("emit");
        let program = Program {
            options: self.options,
            inputs: &self.reader.inputs,
            resolved,
            objects,
            generated,
        };
        let workspace = self.workspace;
        let kept = block_in_place(|| by_products(&program, workspace))?;
        self.outcome.outputs.extend(kept);
        if self.options.finish_locally {
            let plan = block_in_place(|| emit::local_finish(&program, workspace))?;
            self.outcome.local_finish = Some(plan);
            return Ok(());
        }
        let Some(mut emitted) = emit::emit(&program, workspace, self.diagnostics).await? else {
            return Ok(());
        };
        self.outcome.outputs.append(&mut emitted.outputs);
        self.timeline.end("emit", started);

        let started = Instant::now() - emitted.crediting;
        let account = block_in_place(|| {
            let account = account::build(&program, &emitted, &self.timeline, workspace.identity);
            workspace.stored_output(OutputKind::Record, &account.encode_to_vec())
        })?;
        self.timeline.end("record", started);
        self.outcome.outputs.push(account);
        Ok(())
    }

    async fn read(&mut self, inputs: &[Input]) -> Result<()> {
        let started = self.begin("read");
        let files = inputs.iter().map(|input| {
            let file = input.file.as_ref().context("an input has no file")?;
            Ok((file, Origin::CommandLine(input.load())))
        });
        self.reader.add(&files.collect::<Result<Vec<_>>>()?).await?;
        self.reader
            .warnings
            .iter()
            .for_each(|it| self.diagnostics.warning(it));
        self.timeline.end("read", started);
        Ok(())
    }

    /// Generated code may call what no bitcode did, such as `memcpy`. That can load more archive
    /// members, and if they change what LTO was told, it runs again.
    async fn resolve_and_generate(
        &mut self,
        merging: Option<Merging>,
    ) -> Result<(Resolved, Arc<Generated>)> {
        let mut references = BTreeSet::new();
        let before = self.diagnostics.clone();
        let mut resolved = self.resolve(&references, &[]).await?;
        if resolved.modules.is_empty() {
            return Ok((resolved, Arc::default()));
        }
        loop {
            let lto = Lto {
                options: &self.options.lto,
                inputs: &self.reader.inputs,
                workspace: self.workspace,
                client: self.client,
            };
            self.outcome.set_refusal(Refusal::Llvm);
            let generated = Arc::new(lto.run(&resolved.modules, merging.clone()).await?);
            self.timeline.extend(&generated.phases_ms);
            if generated.first_error().is_some() {
                return Ok((resolved, generated));
            }
            references.extend(generated.references().map(str::to_owned));
            let objects = generated.objects.iter();
            let hints: Vec<_> = objects
                .flat_map(|it| it.stored.linker_options.clone())
                .collect();
            // Each resolution repeats the last one's warnings.
            *self.diagnostics = before.clone();
            let earlier =
                std::mem::replace(&mut resolved, self.resolve(&references, &hints).await?);
            if self.options.lto.save_temps {
                let text = earlier.to_text(&self.reader.inputs);
                self.outcome.outputs = vec![self.workspace.temporary(".resolution.txt", text)?];
            }
            if resolved.is_served_by(&earlier) {
                return Ok((resolved, generated));
            }
        }
    }

    /// Resolves again and again, for as long as autolink hints bring new libraries.
    async fn resolve(
        &mut self,
        references: &BTreeSet<String>,
        hints: &[Vec<String>],
    ) -> Result<Resolved> {
        self.outcome.set_refusal(Refusal::Unspecified);
        let started = self.begin("resolve");
        let resolved = loop {
            let resolved =
                block_in_place(|| resolve(&self.reader.inputs, self.options, references));
            let loaded = resolved.loaded.iter().map(|at| at.object);
            if !self
                .hints
                .follow(loaded.collect(), hints, &mut self.reader)
                .await?
            {
                break resolved;
            }
        };
        self.timeline.end("resolve", started);
        if !self.options.has(flag::DEAD_STRIP_DUPLICATES) {
            resolved.report_duplicates(&self.reader.inputs, &self.options.flags, self.diagnostics);
        }
        self.diagnostics.check()?;
        Ok(resolved)
    }

    /// Passes on what LTO said.
    fn report_generated(&mut self, generated: &Generated) {
        let counts = self.reader.counts.clone();
        let summary = self.summary();
        (summary.objects, summary.archives) = (counts.objects, counts.archives);
        summary.dylibs = counts.dylibs;
        summary.mode = generated.mode.map_or("", Mode::name).to_owned();
        summary.mode_reason = generated.mode_reason.clone().unwrap_or_default();
        summary.shards = generated.objects.len() as u32;
        summary.shards_written = generated.written;
        summary.shards_compiled = generated.compiled();
        summary.shards_remote = generated.compiled_remotely();
        summary.shards_outlined = generated.rewritten;
        summary.work_ms = generated.work().as_millis() as u64;
        summary.saved_ms = generated.saved().as_millis() as u64;
        generated.report(self.diagnostics);
    }

    fn summary(&mut self) -> &mut Summary {
        self.outcome.summary.get_or_insert_default()
    }

    fn begin(&self, phase: &str) -> Instant {
        self.client.progress(Progress {
            phase: phase.to_owned(),
            ..Progress::default()
        });
        Instant::now()
    }
}

/// What LTO made that the user has asked to keep.
fn by_products(program: &Program, workspace: &Workspace) -> Result<Vec<Output>> {
    let (options, generated, mut outputs) = (program.options, program.generated, Vec::new());
    if program.objects.is_empty() {
        return Ok(outputs);
    }
    if program.lto_path().is_some() || options.finish_locally {
        outputs.push(emit::lto_object(program, workspace)?);
    }
    if options.lto.save_temps {
        let mut copy = emit::lto_object(program, workspace)?;
        copy.set_kind(OutputKind::Temporary);
        copy.suffix = ".lto.o".to_owned();
        outputs.push(copy);
        outputs.extend(generated.temporaries.iter().cloned());
    }
    if options.lto.code.remarks.is_some() {
        outputs.push(workspace.output(OutputKind::Remarks, generated.remarks.clone())?);
    }
    Ok(outputs)
}
