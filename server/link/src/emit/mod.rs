//! From native objects to the user's outputs, through `ld64.lld`.
//!
//! The emitter sees only staged files with made-up names. What it writes is then translated, so
//! that it reads as if the link had run on the user's machine.

mod archive;
mod arguments;
mod batch;
mod class_stubs;
mod credit;
mod delivery;
mod folding;
mod layout;
mod lists;
mod map;
mod map_rows;
mod messages;
mod objects;
mod order_file;
mod patch;
mod program;
mod sections;
mod stab_sizes;
mod stage;
mod stubs;
mod unwind;

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ltod_jobs::{symbol_bytes, symbol_text};
use ltod_proto::{LoadedObject, LocalFinish, Output, OutputKind, Savings};
use tokio::task::block_in_place;

pub use archive::lto_object;
pub use class_stubs::generate as class_stubs;
pub use layout::{Layout, Placed};
pub use program::Program;
pub use sections::Section;

use self::{
    folding::Guarded,
    messages::Translator,
    stage::{Named, Stage},
};
use ltod_shared::{image::Image, ld64::flag};

use crate::{
    diagnostics::{Diagnostics, without_aliases},
    error::failed,
    options::{Exports, Folding},
    resolve::Part,
    workspace::Workspace,
};

/// A file name's limit, less what the emitter appends while it writes.
const LONGEST_OUTPUT_NAME: usize = 240;

pub struct Emitted {
    pub outputs: Vec<Output>,
    pub layout: Layout,
    pub savings: Savings,
    pub sections: Vec<Section>,
    /// What it took to work out whose bytes are whose.
    pub crediting: Duration,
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
    let run = workspace.executor.emit(arguments).await;
    if !run.as_ref().is_ok_and(|run| run.status.success()) {
        block_in_place(|| stage.check_room())?;
    }
    let run = run?;

    let translator = Translator {
        program,
        stage: &stage,
        binary: &binary,
    };
    let (stdout, stderr) = (symbol_text(&run.stdout), symbol_text(&run.stderr));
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
        let path = scratch.join(&binary);
        let file = fs::File::options().read(true).write(true).open(&path)?;
        let mut image = Image::read(&file)?;
        let (has_debug_map, described) = rayon::join(
            || restore_debug_map(&mut image.bytes, &stage),
            || {
                describe(
                    &fs::read(scratch.join(map))?,
                    &translator,
                    guarded,
                    workspace,
                )
            },
        );
        let (has_debug_map, mut emitted) = (has_debug_map?, described?);
        emitted.sections = sections::of(&image.bytes)?;
        let mended = delivery::check(&mut image.bytes, program, &emitted.layout)?;
        if has_debug_map || mended.is_some() {
            image.save(&file, mended)?;
        }
        (emitted.outputs).insert(0, workspace.output_from_file(OutputKind::Binary, &path)?);
        Ok(Some(emitted))
    })
}

/// Returns whether there is one.
fn restore_debug_map(binary: &mut [u8], stage: &Stage) -> Result<bool> {
    let has_one = patch::restore_debug_map(binary, stage)?;
    if has_one {
        stab_sizes::fill_in(binary)?;
    }
    Ok(has_one)
}

fn describe(
    map: &[u8],
    translator: &Translator,
    guarded: Option<&Guarded>,
    workspace: &Workspace,
) -> Result<Emitted> {
    let (program, map) = (translator.program, symbol_text(map));
    let mut layout = Layout::read(&map, translator.stage);
    let started = Instant::now();
    credit::credit(&mut layout, program);
    let crediting = started.elapsed();
    let mut savings = Savings {
        outlined_functions: program.generated.outlined_functions,
        outlined_bytes: program.generated.outlined_bytes,
        ..Savings::default()
    };
    if let Some(guarded) = guarded {
        folding::count(program, guarded, &layout, &mut savings);
    }
    let map = (program.options.has(flag::MAP))
        .then(|| map::translate(&map, &layout, translator, &savings));
    let map = map.map(|map| workspace.output(OutputKind::Map, symbol_bytes(&map).into_owned()));
    Ok(Emitted {
        outputs: Vec::from_iter(map.transpose()?),
        layout,
        savings,
        sections: Vec::new(),
        crediting,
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
    let (objects, files) = objects::stage_all(program, guarded, stage, workspace)?;
    let list = stage.bytes(
        Named::shown("the list of objects"),
        files.join("\n").as_bytes(),
    )?;
    let mut arguments = arguments::flags(program, &objects, stage, workspace)?;
    if guarded.is_some() && program.options.lto.folding == Folding::ByDefault {
        arguments.extend(folding::FLAGS.map(Into::into));
    }
    // The only archives are batches.
    arguments.extend(["-all_load".to_owned(), "-filelist".to_owned(), list]);
    if guarded.is_some() || program.options.flags.last(flag::ICF) == Some("all") {
        let decoy = ltod_macho::Object::folding_decoy(program.options.target.cpu_type())?;
        arguments.push(stage.bytes(Named::shown(folding::DECOY), &decoy.write()?)?);
    }
    arguments.extend(stubs::stage_all(program, stage, workspace)?);
    Ok(arguments)
}

/// What the user's linker needs to do the emitter's work.
pub fn local_finish(program: &Program, workspace: &Workspace) -> Result<LocalFinish> {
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
    let has_aliases = program.options.lto.sharding.is_some();
    let export_list = match &program.options.exports {
        Exports::Only(patterns) if has_aliases && patterns.has_wildcards() => {
            Some(lists::exports(program, patterns).into())
        }
        _ => None,
    };
    Ok(LocalFinish {
        objects: objects.collect(),
        lto_position: before.count() as u32,
        autolinked_dylibs: autolinked
            .filter(|path| seen.insert(path.clone()))
            .collect(),
        hidden_symbols: resolved.hidden_symbols.iter().cloned().collect(),
        export_list,
        kept_locals_list: lists::kept_locals(program, workspace)?.map(Into::into),
        has_overruled_duplicates: resolved.duplicates.iter().any(|it| it.overruled.is_some()),
        has_default_lto_path: program.lto_path().is_some(),
    })
}
