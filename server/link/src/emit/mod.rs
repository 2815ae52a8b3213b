//! From native objects to the user's outputs, through `ld64.lld`.
//!
//! The emitter sees only staged files with made-up names. What it writes is then translated, so
//! that it reads as if the link had run on the user's machine.

mod archive;
mod arguments;
mod exports;
mod folding;
mod map;
mod messages;
mod objects;
mod patch;
mod stab_sizes;
mod stage;
mod stubs;

use std::{collections::BTreeSet, ffi::OsString, fs};

use anyhow::{Result, ensure};
use ltod_jobs::Symbol;
use ltod_proto::{LoadedObject, LocalFinish, Output, OutputKind, Savings};
use tokio::task::block_in_place;

pub use archive::lto_object;
pub use map::Layout;
pub use stage::Owner;

use self::{
    folding::Guarded,
    messages::Translator,
    stage::{Named, Stage},
};
use crate::{
    diagnostics::{Diagnostics, without_aliases},
    error::failed,
    lto::GeneratedObject,
    options::{Folding, Options},
    read::{Inputs, Object},
    resolve::{Part, Resolved},
    workspace::Workspace,
};

/// A file name's limit, less what the emitter appends while it writes.
const LONGEST_OUTPUT_NAME: usize = 240;

/// A link whose code is all native by now.
pub struct Program<'a> {
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub resolved: &'a Resolved,
    pub objects: &'a [GeneratedObject],
    pub outlined: Savings,
}

pub struct Emitted {
    pub outputs: Vec<Output>,
    pub layout: Layout,
    pub savings: Savings,
}

impl<'a> Program<'a> {
    fn native_objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let inputs = self.inputs;
        self.resolved.parts.iter().filter_map(|part| match part {
            Part::Native(id) => Some(&inputs.objects[*id]),
            Part::Generated => None,
        })
    }

    /// The external symbols of all that the emitter gets.
    fn symbols(&self) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        let native = self
            .native_objects()
            .flat_map(|object| &object.table().symbols);
        native.chain(
            self.objects
                .iter()
                .flat_map(|object| &object.stored.symbols),
        )
    }

    fn modules(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let inputs = self.inputs;
        self.resolved
            .modules
            .iter()
            .map(|module| &inputs.objects[module.object])
    }
}

/// `None` if the emitter reported errors.
pub async fn emit(
    program: &Program<'_>,
    workspace: &Workspace,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Emitted>> {
    let binary = binary_path(&program.options.output)?;
    let map = format!("{binary}.map");
    let mut stage = Stage::new(workspace);
    let guarded = block_in_place(|| Guarded::new(program, workspace))?;
    let guarded = guarded.as_ref();
    let mut arguments = block_in_place(|| stage_inputs(program, guarded, &mut stage, workspace))?;
    arguments.extend(["-o", &binary, "-map", &map].map(Into::into));
    let arguments = arguments.into_iter().map(OsString::from).collect();
    let run = workspace.executor.emit(arguments).await?;

    let translator = Translator {
        program,
        stage: &stage,
        binary: &binary,
    };
    let (stdout, stderr) = (
        String::from_utf8_lossy(&run.stdout),
        String::from_utf8_lossy(&run.stderr),
    );
    diagnostics.print(&translator.text(&without_aliases(&stdout)));
    translator.report(&stderr, diagnostics);
    if diagnostics.check().is_err() {
        return Ok(None);
    }
    ensure!(
        run.status.success(),
        "the emitter failed ({}): {}",
        run.status,
        translator.text(&stderr)
    );
    block_in_place(|| {
        let scratch = workspace.lease.scratch();
        let (binary, described) = rayon::join(
            || {
                let mut contents = fs::read(scratch.join(&binary))?;
                patch::restore_debug_map(&mut contents, &stage)?;
                workspace.output(OutputKind::Binary, contents)
            },
            || describe(&fs::read(scratch.join(map))?, &translator, guarded, workspace),
        );
        let mut emitted = described?;
        emitted.outputs.insert(0, binary?);
        Ok(Some(emitted))
    })
}

fn describe(map: &[u8], translator: &Translator, guarded: Option<&Guarded>, workspace: &Workspace) -> Result<Emitted> {
    let (program, map) = (translator.program, String::from_utf8_lossy(map));
    let layout = Layout::read(&map, translator.stage);
    let mut savings = program.outlined;
    if let Some(guarded) = guarded {
        folding::count(program, guarded, &layout, &mut savings);
    }
    let map = (program.options.has("-map")).then(|| map::translate(&map, translator, &savings));
    let map = map.map(|map| workspace.output(OutputKind::Map, map));
    Ok(Emitted {
        outputs: Vec::from_iter(map.transpose()?),
        layout,
        savings,
    })
}

/// The signature holds the output's base name, so that much of `-o` is kept.
fn binary_path(output: &str) -> Result<String> {
    let name = output.rsplit('/').next().unwrap_or_default();
    if matches!(name, "" | "." | "..") || name.len() > LONGEST_OUTPUT_NAME {
        return Err(failed(format!(
            "-o {output}: the output needs a file name of at most {LONGEST_OUTPUT_NAME} bytes"
        )));
    }
    Ok(format!("out/{name}"))
}

/// Returns the arguments.
fn stage_inputs(
    program: &Program,
    guarded: Option<&Guarded>,
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    fs::create_dir_all(workspace.lease.scratch().join("out"))?;
    // Objects come first, so that their tokens depend on nothing else.
    let objects = objects::stage_all(program, guarded, stage, workspace)?.join("\n");
    let list = stage.bytes(Named::shown("the list of objects"), objects.as_bytes())?;
    let mut arguments = arguments::flags(program, stage)?;
    if guarded.is_some() && program.options.lto.folding == Folding::ByDefault {
        arguments.extend(folding::FLAGS.map(Into::into));
    }
    arguments.extend(["-filelist".to_owned(), list]);
    arguments.extend(stubs::stage_all(program, stage, workspace)?);
    Ok(arguments)
}

/// What the user's linker needs to do the emitter's work.
pub fn local_finish(program: &Program) -> LocalFinish {
    let objects = program.native_objects().map(|object| LoadedObject {
        path: object.path.clone(),
        member: object.member,
    });
    let resolved = program.resolved;
    let used = resolved
        .used_libraries
        .iter()
        .map(|index| &program.inputs.libraries.all[*index]);
    let mut seen = BTreeSet::new();
    let autolinked = used.filter_map(|library| library.autolinked_as.clone());
    let before = resolved
        .parts
        .iter()
        .take_while(|part| **part != Part::Generated);
    LocalFinish {
        objects: objects.collect(),
        lto_position: before.count() as u32,
        autolinked_dylibs: autolinked
            .filter(|path| seen.insert(path.clone()))
            .collect(),
        hidden_symbols: resolved.hidden_symbols.iter().cloned().collect(),
    }
}
