//! `lto.o`: one object as it is, or several as a Darwin archive.
//!
//! Each member is a stored piece of its own, so a client downloads only those that changed.

use anyhow::{Context, Result};
use ltod_jobs::{SymbolKind, symbol_bytes};
use ltod_proto::{Output, OutputKind};
use ltod_shared::archive::{SYMBOL_TABLE, frame_member};
use ltod_shared::ld64::flag;
use object::archive::MAGIC;

use super::program::Program;
use crate::{
    lto::GeneratedObject,
    workspace::{Workspace, output_of, stored},
};

pub fn member_name(object: &GeneratedObject) -> String {
    format!("{}.o", object.name)
}

/// The slices of a universal link's `lto.o` must all be of one kind.
pub fn is_archive(program: &Program) -> bool {
    program.objects.len() != 1 || program.options.has(flag::ARCH_MULTIPLE)
}

pub fn lto_object(program: &Program, workspace: &Workspace) -> Result<Output> {
    let objects = program.objects;
    let contents = |object: &GeneratedObject| stored(object.stored.digest, object.stored.size);
    if !is_archive(program) {
        return Ok(output_of(
            OutputKind::LtoObject,
            vec![contents(&objects[0])],
        ));
    }
    let (mut pieces, mut offsets) = (Vec::new(), Vec::new());
    let (mut offset, mut padding) = (0, Vec::new());
    for object in objects {
        let size = object.stored.size as usize;
        let (header, trailer) = frame_member(&member_name(object), 0, size);
        offsets.push(offset);
        offset += header.len() + size + trailer.len();
        pieces.push(workspace.piece([padding, header].concat())?);
        pieces.push(contents(object));
        padding = trailer;
    }
    pieces.push(workspace.piece(padding)?);
    pieces.insert(0, workspace.piece(head(objects, &offsets)?)?);
    Ok(output_of(OutputKind::LtoObject, pieces))
}

/// The magic and the symbol table. `offsets` count from the end of those.
fn head(objects: &[GeneratedObject], offsets: &[usize]) -> Result<Vec<u8>> {
    let (mut entries, mut names) = (Vec::new(), Vec::new());
    for (object, offset) in objects.iter().zip(offsets) {
        let symbols = object.stored.symbols.iter();
        for symbol in symbols.filter(|symbol| symbol.kind != SymbolKind::Undefined) {
            entries.push((names.len(), *offset));
            names.extend(symbol_bytes(&symbol.name).iter().chain(&[0]));
        }
    }
    names.resize(names.len().next_multiple_of(size_of::<u64>()), 0);
    let size = 4 + 8 * entries.len() + 4 + names.len();
    let mut head = [&MAGIC[..], &frame_member(SYMBOL_TABLE, 0, size).0].concat();
    let start = head.len() + size;
    let words = entries
        .iter()
        .flat_map(|(name, offset)| [*name, start + offset]);
    for word in [8 * entries.len()]
        .into_iter()
        .chain(words)
        .chain([names.len()])
    {
        let word = u32::try_from(word).context("lto.o would exceed 4 GiB")?;
        head.extend(word.to_le_bytes());
    }
    head.extend(names);
    Ok(head)
}
