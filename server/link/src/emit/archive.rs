//! `lto.o`: one object as it is, or several as a Darwin archive.
//!
//! Each member is a stored piece of its own, so a client downloads only those that changed.

use anyhow::{Context, Result};
use ltod_jobs::SymbolKind;
use ltod_proto::{Output, OutputKind};

use crate::{
    lto::GeneratedObject,
    workspace::{Workspace, output_of, stored},
};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
const ALIGNMENT: usize = 8;
const SYMBOL_TABLE: &str = "__.SYMDEF";

pub fn member_name(object: &GeneratedObject) -> String {
    format!("{}.o", object.name)
}

pub fn lto_object(objects: &[GeneratedObject], workspace: &Workspace) -> Result<Output> {
    let contents = |object: &GeneratedObject| stored(object.stored.digest, object.stored.size);
    if let [only] = objects {
        return Ok(output_of(OutputKind::LtoObject, vec![contents(only)]));
    }
    let (mut pieces, mut offsets) = (Vec::new(), Vec::new());
    let (mut offset, mut padding) = (0, Vec::new());
    for object in objects {
        let size = (object.stored.size as usize).next_multiple_of(ALIGNMENT);
        let header = header(&member_name(object), size);
        offsets.push(offset);
        offset += header.len() + size;
        pieces.push(workspace.piece([padding, header].concat())?);
        pieces.push(contents(object));
        padding = vec![b'\n'; size - object.stored.size as usize];
    }
    pieces.push(workspace.piece(padding)?);
    pieces.insert(0, workspace.piece(head(objects, &offsets)?)?);
    Ok(output_of(OutputKind::LtoObject, pieces))
}

/// A BSD header with the name after it, padded so that the contents are aligned.
fn header(name: &str, size: usize) -> Vec<u8> {
    let length = (HEADER_SIZE + name.len() + 1).next_multiple_of(ALIGNMENT) - HEADER_SIZE;
    let (date, owner, group, mode, size) = (0, 0, 0, 644, length + size);
    format!("#1/{length:<13}{date:<12}{owner:<6}{group:<6}{mode:<8}{size:<10}`\n{name:\0<length$}")
        .into_bytes()
}

/// The magic and the symbol table. `offsets` count from the end of those.
fn head(objects: &[GeneratedObject], offsets: &[usize]) -> Result<Vec<u8>> {
    let (mut entries, mut names) = (Vec::new(), Vec::new());
    for (object, offset) in objects.iter().zip(offsets) {
        let symbols = object.stored.symbols.iter();
        for symbol in symbols.filter(|symbol| symbol.kind != SymbolKind::Undefined) {
            entries.push((names.len(), *offset));
            names.extend(symbol.name.bytes().chain([0]));
        }
    }
    names.resize(names.len().next_multiple_of(ALIGNMENT), 0);
    let size = 4 + 8 * entries.len() + 4 + names.len();
    let mut head = [MAGIC, &header(SYMBOL_TABLE, size)].concat();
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
