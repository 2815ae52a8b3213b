//! The dynamic libraries that a link can bind to, with their re-exports folded in as Apple's linker
//! folds them.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use ltod_proto::{Load, Reexport};
use ltod_shared::Digest;
use ltod_shared::ld64::flag;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    contents::Contents,
    directives::Directives,
    dylib::{Dylib, Export, Identity},
};
use crate::{error::failed, options::Options};

/// One library within a file.
#[derive(Clone)]
pub struct Source {
    pub path: String,
    pub contents: Arc<Contents>,
    pub index: usize,
}

impl Source {
    fn dylib(&self) -> &Dylib {
        &self.contents.dylibs()[self.index]
    }
}

/// A library that could get a load command.
pub struct Library {
    /// The file that describes it.
    pub path: String,
    pub identity: Identity,
    /// Itself, and the re-exported libraries whose symbols bind to it.
    parts: Vec<Source>,
    pub directives: Directives,
    /// How the command line names it. Empty if only a re-export or an autolink hint does.
    pub loads: Vec<Load>,
    /// A library that is linked weakly re-exports it.
    inherits_weakness: bool,
    /// The path of the autolinked library through which it came.
    pub autolinked_as: Option<String>,
    /// Set for a bundle's loader.
    pub program: Option<Digest>,
}

impl Library {
    fn new(source: &Source) -> Self {
        Self {
            path: source.path.clone(),
            identity: source.dylib().identity.clone(),
            parts: vec![source.clone()],
            directives: Directives::default(),
            loads: Vec::new(),
            inherits_weakness: false,
            autolinked_as: None,
            program: None,
        }
    }

    /// Whether it may be absent at run time, whatever is imported from it.
    pub fn is_weak(&self) -> bool {
        self.loads.contains(&Load::Weak) || (self.loads.is_empty() && self.inherits_weakness)
    }

    pub fn exports(&self) -> impl Iterator<Item = &Export> {
        let exports = self.parts.iter().flat_map(|part| &part.dylib().exports);
        let visible = exports.filter(|export| !self.directives.hides(&export.name));
        visible.chain(&self.directives.added)
    }
}

#[derive(Default)]
pub struct Libraries {
    /// Those that the line or a hint names, and then the public ones that those re-export. A symbol
    /// is looked for in the latter only after all archives.
    pub all: Vec<Library>,
    /// How many of `all` are named.
    named: usize,
    /// Every library that has been read, by the install name under which it is re-exported.
    sources: FxHashMap<String, Source>,
}

impl Libraries {
    /// Makes a file's libraries available as re-exports, and returns those that are new.
    pub fn offer(
        &mut self,
        path: &str,
        contents: &Arc<Contents>,
        wanted_as: Option<&str>,
    ) -> Vec<Source> {
        let mut new = Vec::new();
        for (index, dylib) in contents.dylibs().iter().enumerate() {
            let name = wanted_as.filter(|_| index == 0);
            let name = name.unwrap_or(&dylib.identity.install_name);
            let source = Source {
                path: path.to_owned(),
                contents: Arc::clone(contents),
                index,
            };
            if !self.sources.contains_key(name) {
                self.sources.insert(name.to_owned(), source.clone());
                new.push(source);
            }
        }
        new
    }

    /// The names in every library that has been read, whether or not the output would load it.
    pub fn reachable_exports(&self) -> impl Iterator<Item = &str> {
        let exports = self.sources.values().flat_map(|it| &it.dylib().exports);
        exports.map(|export| export.name.as_str())
    }

    /// The re-exports of `parents` that are in no file yet. In a flat namespace, all that they load.
    pub fn missing_reexports(&self, parents: &[Source], options: &Options) -> Vec<Reexport> {
        let mut seen = FxHashSet::default();
        let mut missing = Vec::new();
        for parent in parents {
            let others = parent
                .dylib()
                .dependencies
                .iter()
                .filter(|_| options.is_flat());
            for name in parent.dylib().reexports.iter().chain(others) {
                if !self.sources.contains_key(name) && seen.insert(name) {
                    missing.push(Reexport {
                        install_name: name.clone(),
                        parent: parent.path.clone(),
                        rpaths: parent.dylib().rpaths.clone(),
                    });
                }
            }
        }
        missing
    }

    /// Returns its index. `load` is `None` for an autolinked one. [`Self::arrange`] must follow.
    pub fn link(&mut self, source: Source, load: Option<Load>) -> usize {
        self.all.truncate(self.named);
        let name = &source.dylib().identity.install_name;
        // Two files on the line may share an install name, and each has its own symbols.
        let is_same = |known: &Library| {
            known.identity.install_name == *name
                && (load.is_none() || known.parts[0].dylib() == source.dylib())
        };
        let position = self.all.iter().position(is_same).unwrap_or_else(|| {
            self.all.push(Library {
                autolinked_as: load.is_none().then(|| source.path.clone()),
                ..Library::new(&source)
            });
            self.named += 1;
            self.named - 1
        });
        self.all[position].loads.extend(load);
        position
    }

    /// The indexes of those that only a re-export brings in.
    pub fn implicit(&self) -> Range<usize> {
        self.named..self.all.len()
    }

    /// Gives each library the symbols of its re-exports, except of those that get a load command
    /// without being on the line.
    pub fn arrange(&mut self, options: &Options) -> Result<()> {
        self.all.truncate(self.named);
        let mut apart = match options.has(flag::NO_IMPLICIT_DYLIBS) {
            true => FxHashSet::default(),
            false => self.hoist()?,
        };
        let autolinked = self.all.iter().filter(|it| it.loads.is_empty());
        apart.extend(autolinked.map(|it| it.identity.install_name.clone()));
        self.all[self.named..]
            .sort_by(|a, b| a.identity.install_name.cmp(&b.identity.install_name));
        for index in 0..self.all.len() {
            let (mut parts, mut seen) = (Vec::new(), FxHashSet::default());
            let mut pending = vec![self.all[index].parts[0].clone()];
            while let Some(part) = pending.pop() {
                for child in self.reexports(&part)?.into_iter().rev() {
                    let name = &child.dylib().identity.install_name;
                    if !apart.contains(name) && seen.insert(name.clone()) {
                        pending.push(child);
                    }
                }
                parts.push(part);
            }
            let mut directives = Directives::default();
            for (at, part) in parts.iter().enumerate() {
                directives.read(&part.dylib().exports, at == 0, &options.target);
            }
            (self.all[index].parts, self.all[index].directives) = (parts, directives);
        }
        Ok(())
    }

    /// Adds the public libraries that those with a load command re-export, and returns their names.
    fn hoist(&mut self) -> Result<FxHashSet<String>> {
        let name_of = |(at, it): (usize, &Library)| (it.identity.install_name.clone(), at);
        let mut positions: FxHashMap<_, _> =
            self.all.iter().enumerate().rev().map(name_of).collect();
        let (mut hoisted, mut pending) = (FxHashSet::default(), Vec::from_iter(0..self.all.len()));
        while let Some(parent) = pending.pop() {
            let is_weak = self.all[parent].is_weak();
            for child in self.reexports(&self.all[parent].parts[0])? {
                let identity = &child.dylib().identity;
                // Only the clients that it names may depend on it. The others reach it as a private one.
                if !is_public(&identity.install_name) || !identity.allowable_clients.is_empty() {
                    continue;
                }
                hoisted.insert(identity.install_name.clone());
                let position = *positions
                    .entry(identity.install_name.clone())
                    .or_insert_with(|| {
                        pending.push(self.all.len());
                        self.all.push(Library {
                            autolinked_as: self.all[parent].autolinked_as.clone(),
                            ..Library::new(&child)
                        });
                        self.all.len() - 1
                    });
                if is_weak && !std::mem::replace(&mut self.all[position].inherits_weakness, true) {
                    pending.push(position);
                }
            }
        }
        Ok(hoisted)
    }

    fn reexports(&self, parent: &Source) -> Result<Vec<Source>> {
        let find = |name| {
            let missing = || {
                failed(format!(
                    "{}: cannot find {name}, which it re-exports",
                    parent.path
                ))
            };
            self.sources.get(name).cloned().ok_or_else(missing)
        };
        parent.dylib().reexports.iter().map(find).collect()
    }
}

/// Whether a library lies directly in `/usr/lib`, or is a top-level system framework.
fn is_public(install_name: &str) -> bool {
    let Some((folder, file)) = install_name.rsplit_once('/') else {
        return false;
    };
    let framework = folder.strip_prefix("/System/Library/Frameworks/");
    folder == "/usr/lib" || framework.and_then(|rest| rest.split('.').next()) == Some(file)
}
