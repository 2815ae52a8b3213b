//! The record of a link, from which `ltoctl explain` works.

use ltod_jobs::{Outlining, Resolution};
use ltod_proto::{
    LinkRecord, RecordedFunction, RecordedInput, RecordedShard, RecordedSymbol, SymbolFate,
};
use ltod_shared::{Digest, Key};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    emit::{Emitted, Layout, Owner, Program},
    lto::Generated,
    options::{Flag, Kind, Merging},
    read::ObjectId,
    timeline::Timeline,
};

pub fn build(
    program: &Program,
    generated: &Generated,
    emitted: &Emitted,
    timeline: &Timeline,
    toolchain: Key,
) -> LinkRecord {
    let shards = generated.runs.iter().map(|run| RecordedShard {
        span: Some(timeline.span(&run.name, run.started, run.took)),
        cached: !run.compiled,
        functions: run.fingerprints.iter().cloned().collect(),
    });
    LinkRecord {
        toolchain: toolchain.to_string(),
        flags: flags(program),
        inputs: inputs(program),
        functions: functions(program, generated, &emitted.layout),
        symbols: symbols(program, &emitted.layout),
        phases: timeline.phases.clone(),
        shards: shards.collect(),
        savings: Some(emitted.savings),
    }
}

fn flags(program: &Program) -> Vec<String> {
    let spell = |flag: &Flag| {
        let gap = if flag.spec.joined { "" } else { " " };
        let words = format!("{}{gap}{}", flag.spec.name, flag.values.join(" "));
        match flag.spec.reads {
            Some(_) => format!("{words} (contents {:.8})", Digest::of(&flag.contents)),
            None => words.trim_end().to_owned(),
        }
    };
    let options = program.options;
    let sharding = options
        .lto
        .sharding
        .map_or("exact mode".to_owned(), |sharding| {
            let minsize = match options.lto.code.outlining {
                Outlining::Off => "",
                _ => ", outlined together",
            };
            format!("shards of {} instructions{minsize}", sharding.size)
        });
    let sharding = match options.lto.merging {
        Some(Merging::Asked) if options.lto.sharding.is_some() => format!("merged, {sharding}"),
        _ => sharding,
    };
    let folder = format!("working directory {}", options.working_directory);
    options
        .flags
        .iter()
        .map(spell)
        .chain([sharding, folder])
        .collect()
}

/// Objects come first, so that an [`ObjectId`] is an index here too.
fn inputs(program: &Program) -> Vec<RecordedInput> {
    let input = |name: &str, archive: Option<&String>, digest: &Digest| RecordedInput {
        name: name.to_owned(),
        archive: archive.cloned().unwrap_or_default(),
        fingerprint: u64::from_le_bytes(std::array::from_fn(|at| digest.0[at])),
    };
    let objects = program.inputs.objects.iter();
    let objects = objects.map(|object| {
        input(
            &object.name,
            object.member.map(|_| &object.path),
            &object.digest,
        )
    });
    let libraries = program.inputs.library_files.iter();
    objects
        .chain(libraries.map(|(path, digest)| input(path, None, digest)))
        .collect()
}

/// Each bitcode definition that prevailed, with its module.
fn prevailing<'a>(
    program: &Program<'a>,
) -> impl Iterator<Item = (&'a str, ObjectId, &'a Resolution)> + use<'a> {
    let inputs = program.inputs;
    program.resolved.modules.iter().flat_map(|module| {
        let symbols = inputs.objects[module.object].table().symbols.iter();
        let resolved = symbols
            .zip(&module.resolutions)
            .filter(|(_, at)| at.prevailing);
        resolved.map(|(symbol, at)| (symbol.name.as_str(), module.object, at))
    })
}

fn functions(program: &Program, generated: &Generated, layout: &Layout) -> Vec<RecordedFunction> {
    let modules = &program.resolved.modules;
    let traced = generated.runs.iter().flat_map(|run| &run.origins);
    let traced = traced.map(|(name, object)| (name.as_str(), *object));
    let named = prevailing(program).map(|(name, object, _)| (name, object));
    let origins: FxHashMap<_, _> = traced.chain(named).collect();
    // LTO keeps a module's functions together, so one of unknown origin goes with the one before.
    let mut module = modules.first().map(|module| module.object);
    let functions = layout
        .symbols
        .iter()
        .filter(|symbol| symbol.is_code && symbol.size > 0);
    let functions = functions.map(|function| {
        let input = match function.owner {
            Owner::Native(object) => Some(object),
            Owner::Generated(_) => {
                module = origins.get(function.name.as_str()).copied().or(module);
                module
            }
            Owner::Other => None,
        };
        RecordedFunction {
            name: function.name.clone(),
            size: function.size,
            input: input.map(|object| object as u32),
            through_lto: function.owner.is_generated(),
        }
    });
    functions.collect()
}

fn symbols(program: &Program, layout: &Layout) -> Vec<RecordedSymbol> {
    let options = program.options;
    let entry = (options.kind == Kind::Executable).then(|| options.roots[0].as_str());
    let roots: FxHashSet<_> = options.roots.iter().map(String::as_str).collect();
    let generated = layout
        .symbols
        .iter()
        .filter(|symbol| symbol.owner.is_generated());
    let left: FxHashSet<_> = generated.map(|symbol| symbol.name.as_str()).collect();
    let users = native_users(program);
    let symbols = prevailing(program).map(|(name, object, resolution)| {
        let user = users.get(name).copied();
        let fate = match resolution.visible_to_native {
            false if left.contains(name) => SymbolFate::Internalized,
            false => SymbolFate::Removed,
            true if entry == Some(name) => SymbolFate::EntryPoint,
            true if resolution.exported => SymbolFate::Exported,
            true if roots.contains(name) => SymbolFate::CommandLine,
            true if user.is_some() => SymbolFate::Native,
            true => SymbolFate::RuntimeCall,
        };
        RecordedSymbol {
            name: name.to_owned(),
            input: object as u32,
            fate: fate.into(),
            user,
        }
    });
    symbols.collect()
}

/// The first native object that mentions each symbol.
fn native_users<'a>(program: &Program<'a>) -> FxHashMap<&'a str, u32> {
    let mut users = FxHashMap::default();
    for loaded in &program.resolved.loaded {
        let object = &program.inputs.objects[loaded.object];
        for symbol in object
            .table()
            .symbols
            .iter()
            .filter(|_| !object.is_bitcode())
        {
            users
                .entry(symbol.name.as_str())
                .or_insert(loaded.object as u32);
        }
    }
    users
}
