//! Finds libraries and frameworks, in ld64's order.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use ltod_proto::Reexport;
use ltod_shared::ld64::InputKind;
use ltod_shared::ld64::flag;

use crate::{
    command_line::{Argument, CommandLine},
    folder_index::FolderIndex,
    target,
};

const DYNAMIC: [&str; 3] = ["tbd", "dylib", "so"];

pub struct Search {
    pub library_paths: Vec<String>,
    pub framework_paths: Vec<String>,
    /// Every path that was tried in vain, for `-dependency_info`.
    pub missed: BTreeSet<String>,
    notes_misses: bool,
    libraries: FolderIndex,
    frameworks: FolderIndex,
    pub warnings: Vec<String>,
    roots: Vec<String>,
    dylibs_first: bool,
    /// `-dylib_file`: install names, and where each library is now.
    moved: Vec<(String, String)>,
    executable_folder: Option<String>,
}

impl Search {
    pub fn new(line: &CommandLine) -> Self {
        let moved = line
            .each(flag::DYLIB_FILE)
            .filter_map(|pair| pair.split_once(':'));
        let mut search = Self {
            library_paths: Vec::new(),
            framework_paths: Vec::new(),
            missed: BTreeSet::new(),
            notes_misses: line.has(flag::DEPENDENCY_INFO),
            libraries: FolderIndex::default(),
            frameworks: FolderIndex::default(),
            warnings: Vec::new(),
            roots: line.each(flag::SYSLIBROOT).map(String::from).collect(),
            dylibs_first: line.is_on(flag::SEARCH_DYLIBS_FIRST, flag::SEARCH_PATHS_FIRST),
            moved: moved
                .map(|(name, path)| (name.into(), path.into()))
                .collect(),
            executable_folder: executable_folder(line),
        };
        if line.last(flag::SYSLIBROOT) == Some("/") {
            search.roots.clear();
        }
        let (libraries, frameworks): (&[_], &[_]) = match target::is_for_driverkit(line) {
            true => (
                &["/System/DriverKit/usr/lib"],
                &["/System/DriverKit/System/Library/Frameworks"],
            ),
            false => (
                &["/usr/lib", "/usr/local/lib"],
                &["/Library/Frameworks", "/System/Library/Frameworks"],
            ),
        };
        search.library_paths = search.paths(line, flag::CAPITAL_L, libraries);
        search.framework_paths = search.paths(line, flag::CAPITAL_F, frameworks);
        search
    }

    /// The path of an input on the command line.
    pub fn input(&mut self, argument: &Argument) -> Result<String> {
        let name = &argument.values[0];
        match argument.input_kind() {
            Some(InputKind::Library) => self
                .library(name)
                .with_context(|| format!("library not found for {}{name}", argument.name())),
            Some(InputKind::Framework) => self
                .framework(name)
                .with_context(|| format!("framework not found for {} {name}", argument.name())),
            _ if name.ends_with(".o") => Ok(name.clone()),
            _ => Ok(self.under_roots(name).unwrap_or_else(|| name.clone())),
        }
    }

    pub fn library(&mut self, name: &str) -> Option<String> {
        let dynamic = DYNAMIC.map(|extension| format!("lib{name}.{extension}"));
        let archive = [format!("lib{name}.a")];
        if name.ends_with(".o") {
            self.on_library_paths(&[name.to_owned()])
        } else if self.dylibs_first {
            self.on_library_paths(&dynamic)
                .or_else(|| self.on_library_paths(&archive))
        } else {
            self.on_library_paths(&[&dynamic[..], &archive].concat())
        }
    }

    pub fn framework(&mut self, name: &str) -> Option<String> {
        let (name, suffix) = name.split_once(',').unwrap_or((name, ""));
        let likely = self
            .frameworks
            .may_hold(&self.framework_paths, &[format!("{name}.framework")]);
        self.in_folders(self.framework_paths.len(), &likely, |search, at| {
            let binary = join(
                &search.framework_paths[at],
                &format!("{name}.framework/{name}"),
            );
            // A variant has no link at the top of its framework.
            let variant = (!suffix.is_empty()).then(|| real_path(&binary)).flatten();
            let variant = variant.map(|real| real + suffix);
            variant
                .into_iter()
                .chain([format!("{binary}.tbd"), binary])
                .collect()
        })
    }

    /// A re-exported library, on the search paths or where the command line says it is.
    pub fn reexport_on_paths(&mut self, install_name: &str) -> Option<String> {
        if let Some((_, path)) = self.moved.iter().find(|(name, _)| name == install_name) {
            return self.first([path.clone()]);
        }
        let stem = Path::new(install_name).file_stem()?.to_str()?;
        if install_name.contains(&format!("/{stem}.framework/")) {
            self.framework(stem)
        } else {
            self.on_library_paths(&DYNAMIC.map(|extension| format!("{stem}.{extension}")))
        }
    }

    /// A re-exported library, where its install name leads.
    pub fn reexport_by_name(&mut self, reexport: &Reexport) -> Option<String> {
        let Reexport {
            install_name,
            parent,
            rpaths,
        } = reexport;
        let paths = match install_name.strip_prefix("@rpath/") {
            Some(rest) => rpaths.iter().map(|rpath| join(rpath, rest)).collect(),
            None => vec![install_name.clone()],
        };
        paths.into_iter().find_map(|path| {
            let path = if let Some(rest) = path.strip_prefix("@loader_path/") {
                join(folder_of(&real_path(parent)?), rest)
            } else if let Some(rest) = path.strip_prefix("@executable_path/") {
                join(self.executable_folder.as_ref()?, rest)
            } else if let Some(rooted) = self.under_roots(&path) {
                rooted
            } else {
                path
            };
            self.first(stub_then_library(path))
        })
    }

    fn paths(&mut self, line: &CommandLine, option: flag::Name, standard: &[&str]) -> Vec<String> {
        let is_folder = |path: &String| Path::new(path).is_dir();
        let mut paths = Vec::new();
        for given in line.each(option) {
            let before = paths.len();
            paths.extend(self.rerooted(given).filter(is_folder));
            if paths.len() == before {
                paths.extend(Some(given.to_owned()).filter(is_folder));
            }
            if paths.len() == before {
                self.warnings
                    .push(format!("directory not found for option {option}{given}"));
            }
        }
        for &folder in standard.iter().filter(|_| !line.has(flag::CAPITAL_Z)) {
            let on_host = self.roots.is_empty().then(|| folder.to_owned());
            paths.extend(self.rerooted(folder).chain(on_host).filter(is_folder));
        }
        paths
    }

    fn rerooted(&self, path: &str) -> impl Iterator<Item = String> {
        let relative = path.strip_prefix('/');
        self.roots
            .iter()
            .filter_map(move |root| Some(join(root, relative?)))
    }

    fn under_roots(&mut self, path: &str) -> Option<String> {
        let candidates: Vec<_> = self.rerooted(path).flat_map(stub_then_library).collect();
        self.first(candidates)
    }

    fn on_library_paths(&mut self, names: &[String]) -> Option<String> {
        let likely = self.libraries.may_hold(&self.library_paths, names);
        self.in_folders(self.library_paths.len(), &likely, |search, at| {
            names
                .iter()
                .map(|name| join(&search.library_paths[at], name))
                .collect()
        })
    }

    /// Looks only in the `likely` ones of `count` folders. `paths` gives what to try in one.
    fn in_folders(
        &mut self,
        count: usize,
        likely: &BTreeSet<usize>,
        paths: impl Fn(&Self, usize) -> Vec<String>,
    ) -> Option<String> {
        let found = likely
            .iter()
            .find_map(|at| Some((*at, self.first(paths(self, *at))?)));
        if self.notes_misses {
            let passed = 0..found.as_ref().map_or(count, |(at, _)| *at);
            for at in passed.filter(|at| !likely.contains(at)) {
                self.missed.extend(paths(self, at));
            }
        }
        found.map(|(_, path)| path)
    }

    fn first(&mut self, candidates: impl IntoIterator<Item = String>) -> Option<String> {
        for path in candidates {
            if Path::new(&path).is_file() {
                return Some(path);
            }
            self.missed.extend(self.notes_misses.then_some(path));
        }
        None
    }
}

/// `name` under `folder`, with both spelled as they were given.
pub fn join(folder: &str, name: &str) -> String {
    Path::new(folder).join(name).to_string_lossy().into_owned()
}

pub fn folder_of(path: &str) -> &str {
    Path::new(path)
        .parent()
        .and_then(Path::to_str)
        .unwrap_or("")
}

fn real_path(path: &str) -> Option<String> {
    std::fs::canonicalize(path)
        .ok()?
        .into_os_string()
        .into_string()
        .ok()
}

fn stub_then_library(path: String) -> Vec<String> {
    if path.ends_with(".a") || path.ends_with(".tbd") {
        return vec![path];
    }
    vec![
        format!("{}.tbd", path.strip_suffix(".dylib").unwrap_or(&path)),
        path,
    ]
}

fn executable_folder(line: &CommandLine) -> Option<String> {
    let is_program = !line.has(flag::DYLIB) && !line.has(flag::BUNDLE);
    let path = line
        .last(flag::EXECUTABLE_PATH)
        .or(is_program.then(|| line.output()))?;
    Some(
        if Path::new(path).is_dir() {
            path
        } else {
            folder_of(path)
        }
        .to_owned(),
    )
}
