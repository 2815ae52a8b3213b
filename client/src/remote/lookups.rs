//! Answers the server's questions about libraries, without letting it browse the disk.

use anyhow::Result;
use ltod_proto::{Answer, Lookup, Reexport, lookup::Target};
use ltod_shared::Digest;

use super::Supplier;
use crate::{
    inputs::{Contents, Inputs, layout::Kind},
    recording::Exchange,
    search::Search,
};

/// Supplies a link from the user's own files.
pub struct Disk<'a> {
    search: &'a mut Search,
    inputs: &'a mut Inputs,
    pub exchanges: Vec<Exchange>,
}

impl<'a> Disk<'a> {
    pub fn new(search: &'a mut Search, inputs: &'a mut Inputs) -> Self {
        Self {
            search,
            inputs,
            exchanges: Vec::new(),
        }
    }
}

impl Supplier for Disk<'_> {
    fn answer(&mut self, lookup: &Lookup) -> Result<Answer> {
        let answer = answer(lookup, self.search, self.inputs)?;
        self.exchanges.push(Exchange {
            lookup: lookup.clone(),
            answer: answer.clone(),
        });
        Ok(answer)
    }

    fn contents(&self, digest: &Digest) -> Option<Contents> {
        self.inputs.contents(digest).cloned()
    }
}

fn answer(lookup: &Lookup, search: &mut Search, inputs: &mut Inputs) -> Result<Answer> {
    let is_name = |name: &str| !name.contains('/');
    let path = match &lookup.target {
        Some(Target::Library(name)) if is_name(name) => search.library(name),
        Some(Target::Framework(name)) if is_name(name) => search.framework(name),
        Some(Target::Reexport(reexport)) => find_reexport(reexport, search, inputs)?,
        _ => None,
    };
    let input = inputs.open(path.as_slice())?.pop();
    let wants_dylib = matches!(lookup.target, Some(Target::Reexport(_)));
    let library = input.filter(|it| it.kind == Kind::Dylib || (it.is_archive() && !wants_dylib));
    Ok(Answer {
        file: library.map(|library| inputs.offer(library)),
    })
}

/// An install name can lead anywhere, so it counts only if a library of this link spells it out.
fn find_reexport(
    reexport: &Reexport,
    search: &mut Search,
    inputs: &Inputs,
) -> Result<Option<String>> {
    if let Some(path) = search.reexport_on_paths(&reexport.install_name) {
        return Ok(Some(path));
    }
    let Some(parent) = inputs
        .offered(&reexport.parent)
        .filter(|it| !it.is_archive())
    else {
        return Ok(None);
    };
    let parent = parent.parts[0].1.read()?;
    let parent = String::from_utf8_lossy(&parent);
    if !spells_out(&parent, &reexport.install_name) {
        return Ok(None);
    }
    let mut reexport = reexport.clone();
    reexport.rpaths.retain(|rpath| spells_out(&parent, rpath));
    Ok(search.reexport_by_name(&reexport))
}

/// Whether the path stands in a stub or a load command, and not just as the start of a longer one.
fn spells_out(library: &str, path: &str) -> bool {
    let ends_a_path = |c: char| c.is_ascii_whitespace() || "\0'\",]".contains(c);
    let mut places = library.match_indices(path);
    !path.is_empty() && places.any(|(at, _)| library[at + path.len()..].starts_with(ends_a_path))
}
