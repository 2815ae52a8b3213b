//! The account of a link, a [`LinkRecord`], from which `ltoctl explain` and `ltoctl size` work.

use std::collections::BTreeMap;

use ltod_jobs::Outlining;
use ltod_plan::{Keeper, Role};
use ltod_proto::{
    LinkRecord, RecordedData, RecordedDefinition, RecordedFunction, RecordedInput, RecordedShard,
    RecordedSymbol, Root, SectionKind, SymbolFate, recorded_definition,
};
use ltod_shared::{Digest, Key};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    emit::{Emitted, Layout, Placed, Program},
    lto::{Definition, Form, Makeup, Mode, Run},
    options::{Flag, Kind, Merging},
    timeline::Timeline,
};

pub fn build(
    program: &Program,
    emitted: &Emitted,
    timeline: &Timeline,
    toolchain: Key,
) -> LinkRecord {
    let (generated, provenance) = (program.generated, &program.generated.provenance);
    let types = generated.runs.iter().flat_map(|run| match &run.makeup {
        Makeup::Planned { types, .. } => &types[..],
        Makeup::Thin(_) => &[],
    });
    let ((functions, data), symbols) = rayon::join(
        || owned_bytes(emitted),
        || symbols(program, &emitted.layout),
    );
    LinkRecord {
        toolchain: toolchain.to_string(),
        flags: flags(program),
        inputs: inputs(program),
        functions,
        symbols,
        phases: timeline.phases.clone(),
        shards: generated
            .runs
            .iter()
            .map(|run| shard(run, timeline))
            .collect(),
        savings: Some(emitted.savings),
        sections: emitted
            .sections
            .iter()
            .map(|it| it.described.clone())
            .collect(),
        data,
        definitions: provenance.definitions.iter().map(definition).collect(),
        types: types.map(|(id, _)| *id).collect(),
        module_flags: provenance.module_flags,
        profile: provenance.profile,
        mode: generated.mode.map_or("", Mode::name).to_owned(),
        mode_reason: generated.mode_reason.clone().unwrap_or_default(),
    }
}

fn shard(run: &Run, timeline: &Timeline) -> RecordedShard {
    let mut shard = RecordedShard {
        span: Some(timeline.span(&run.name, run.started, run.took)),
        cached: !run.compiled,
        functions: run.fingerprints.iter().cloned().collect(),
        ..RecordedShard::default()
    };
    if let (Makeup::Planned { members, types }, true) = (&run.makeup, run.compiled) {
        shard.types = types.iter().cloned().collect();
        for &(member, role) in members {
            match role {
                Role::Owned => shard.defines.push(member),
                Role::Copied | Role::Imported => shard.copies.push(member),
                Role::Declared => shard.refers_to.push(member),
            }
        }
    }
    shard
}

fn definition(definition: &Definition) -> RecordedDefinition {
    let root = |root: Root| recorded_definition::Keeper::Root(root.into());
    let is_named = matches!(definition.form, Form::Function | Form::Variable);
    RecordedDefinition {
        name: if is_named {
            definition.symbol.clone()
        } else {
            String::new()
        },
        input: definition
            .object
            .filter(|_| is_named)
            .map(|object| object as u32),
        keeper: Some(match definition.keeper {
            Keeper::User(user) => recorded_definition::Keeper::User(user),
            Keeper::Linker => root(Root::Linker),
            Keeper::MarkedUsed => root(Root::MarkedUsed),
            Keeper::Initializer => root(Root::Initializer),
        }),
        mark: if is_named { definition.mark } else { 0 },
        is_function: definition.form == Form::Function,
    }
}

fn flags(program: &Program) -> Vec<String> {
    let spell = |flag: &Flag| {
        let gap = if flag.spec.joined { "" } else { " " };
        let words = format!("{}{gap}{}", flag.spec.name, flag.values.join(" "));
        match flag.spec.reads {
            Some(_) => format!(
                "{words} (contents {:.8})",
                flag.data.unwrap_or_else(|| Digest::of(&flag.contents))
            ),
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

/// Objects come first, so that an `ObjectId` is an index here too.
fn inputs(program: &Program) -> Vec<RecordedInput> {
    let input = |name: &str, archive: Option<&String>, digest: &Digest| RecordedInput {
        name: name.to_owned(),
        archive: archive.cloned().unwrap_or_default(),
        fingerprint: u64::from_le_bytes(std::array::from_fn(|at| digest.0[at])),
        loaded_for: String::new(),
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
    let mut all: Vec<_> = objects
        .chain(libraries.map(|(path, digest)| input(path, None, digest)))
        .collect();
    for loaded in &program.resolved.loaded {
        all[loaded.object].loaded_for = loaded.reason.clone().unwrap_or_default();
    }
    all
}

/// No byte has two owners: of rows that overlap, as merged strings do, the first has it.
fn owned_bytes(emitted: &Emitted) -> (Vec<RecordedFunction>, Vec<RecordedData>) {
    let mut rows: Vec<&Placed> = emitted
        .layout
        .symbols
        .iter()
        .chain(&emitted.layout.strings)
        .collect();
    rows.sort_by_key(|row| (row.address, row.is_assemblers_label()));
    let (mut functions, mut data, mut strings) =
        (Vec::new(), Vec::new(), BTreeMap::<_, u64>::new());
    for (section, part) in (0..)
        .zip(&emitted.sections)
        .filter(|it| it.1.described.kind() != SectionKind::Metadata)
    {
        let mut taken = part.addresses.start;
        let first = rows.partition_point(|row| row.address < taken);
        let places = rows[first..].chunk_by(|a, b| a.address == b.address);
        for names in places.take_while(|names| names[0].address < part.addresses.end) {
            let (row, size) = (names[0], names.iter().map(|it| it.size).max().unwrap_or(0));
            let end = part.addresses.end.min(row.address.saturating_add(size));
            let size = end.saturating_sub(taken.max(row.address));
            taken = taken.max(end);
            let (input, through_lto) = (row.source.map(|it| it as u32), row.owner.is_generated());
            match input {
                _ if size == 0 => {}
                _ if row.is_code => functions.push(RecordedFunction {
                    name: row.name.clone(),
                    size,
                    input,
                    through_lto,
                }),
                Some(input) if row.name.is_empty() => {
                    *strings.entry((section, input, through_lto)).or_default() += size
                }
                Some(input) => data.push(RecordedData {
                    name: row.name.clone(),
                    size,
                    input,
                    section,
                    through_lto,
                }),
                None => {}
            }
        }
    }
    let literals = |((section, input, through_lto), size)| RecordedData {
        name: String::new(),
        size,
        input,
        section,
        through_lto,
    };
    data.extend(strings.into_iter().map(literals));
    (functions, data)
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
    let symbols = program.prevailing().map(|(name, object, resolution)| {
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
