//! The dynamic libraries that a link can bind to, with their re-exports folded in.

use std::sync::Arc;

use anyhow::Result;
use ltod_proto::{Load, Reexport};
use ltod_shared::Digest;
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
    pub fn dylib(&self) -> &Dylib {
        &self.contents.dylibs()[self.index]
    }
}

/// A library that could get a load command.
pub struct Library {
    /// The file that describes it.
    pub path: String,
    pub identity: Identity,
    /// Itself, and the private libraries that it re-exports.
    parts: Vec<Source>,
    pub directives: Directives,
    /// How the command line names it. Empty if only a re-export or an autolink hint does.
    pub loads: Vec<Load>,
    /// A library that is linked weakly re-exports it.
    pub inherits_weakness: bool,
    /// The path of the autolinked library through which it came.
    pub autolinked_as: Option<String>,
    /// Set for a bundle's loader.
    pub program: Option<Digest>,
}

impl Library {
    pub fn exports(&self) -> impl Iterator<Item = &Export> {
        let exports = self.parts.iter().flat_map(|part| &part.dylib().exports);
        let visible = exports.filter(|export| !self.directives.hides(&export.name));
        visible.chain(&self.directives.added)
    }
}

#[derive(Default)]
pub struct Libraries {
    /// In the order of their load commands.
    pub all: Vec<Library>,
    /// Every library that has been read, by the install name under which it is re-exported.
    sources: FxHashMap<String, Source>,
    /// Install names of the entries of `all`.
    positions: FxHashMap<String, usize>,
    /// Each of `all`, with the install name of each private library that is part of it.
    folded: FxHashSet<(usize, String)>,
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

    /// Links a library and its re-exports. `load` is `None` for an autolinked one.
    pub fn link(&mut self, root: Source, load: Option<Load>, options: &Options) -> Result<usize> {
        let first_new = self.all.len();
        let path = root.path.clone();
        let known = self.positions.get(&root.dylib().identity.install_name);
        // Two files that the line names may share an install name, and each has its own symbols.
        let is_another =
            |known: &Library| !known.loads.is_empty() && known.parts[0].dylib() != root.dylib();
        let position = match known.filter(|at| load.is_none() || !is_another(&self.all[**at])) {
            Some(position) => *position,
            None => self.add_with_reexports(root, options)?,
        };
        self.all[position].loads.extend(load);
        for library in &mut self.all[first_new..] {
            library.inherits_weakness = load == Some(Load::Weak);
            library.autolinked_as = load.is_none().then(|| path.clone());
        }
        Ok(position)
    }

    /// Walks the re-exports depth first. A public one gets a load command of its own, whereas
    /// the symbols of a private one bind to the nearest public library above it.
    fn add_with_reexports(&mut self, root: Source, options: &Options) -> Result<usize> {
        let first = self.all.len();
        let implicit_dylibs = !options.has("-no_implicit_dylibs");
        let mut pending = vec![(root, None)];
        while let Some((source, umbrella)) = pending.pop() {
            let identity = &source.dylib().identity;
            let name = &identity.install_name;
            // Only the clients that it names may depend on it, so the others reach it as a private one.
            let is_hoisted =
                implicit_dylibs && is_public(name) && identity.allowable_clients.is_empty();
            let owner = match umbrella {
                None => self.add(&source),
                Some(_) if is_hoisted && self.positions.contains_key(name) => continue,
                Some(_) if is_hoisted => self.add(&source),
                Some(umbrella) if !self.folded.insert((umbrella, name.clone())) => continue,
                Some(umbrella) => umbrella,
            };
            for name in source.dylib().reexports.iter().rev() {
                let child = self.sources.get(name).ok_or_else(|| {
                    let parent = &source.path;
                    failed(format!("{parent}: cannot find {name}, which it re-exports"))
                })?;
                pending.push((child.clone(), Some(owner)));
            }
            let library = &mut self.all[owner];
            let is_owner = library.parts.is_empty();
            (library.directives).read(&source.dylib().exports, is_owner, &options.target);
            library.parts.push(source);
        }
        Ok(first)
    }

    fn add(&mut self, source: &Source) -> usize {
        let identity = source.dylib().identity.clone();
        let position = self.all.len();
        self.positions
            .insert(identity.install_name.clone(), position);
        self.all.push(Library {
            path: source.path.clone(),
            identity,
            parts: Vec::new(),
            directives: Directives::default(),
            loads: Vec::new(),
            inherits_weakness: false,
            autolinked_as: None,
            program: None,
        });
        position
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
