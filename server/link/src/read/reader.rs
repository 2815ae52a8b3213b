//! From a job's files to [`Inputs`], asking the client for the libraries that they reveal.

use std::{ops::Range, sync::Arc};

use anyhow::{Context, Result, ensure};
use ltod_proto::{Archive, Blob, File, InputCounts, Load, Lookup, Summary, file, lookup};
use ltod_shared::ld64::flag;
use ltod_shared::{Digest, wire};
use rustc_hash::FxHashMap;

use super::{
    contents::Contents,
    inputs::{Eagerly, Entry, Inputs, Object, ObjectId},
    libraries::Source,
    load::{ContentsByDigest, load},
};
use crate::{
    Client,
    error::{failed, unsupported},
    options::Options,
    workspace::Workspace,
};

/// Why a file is in the link.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    CommandLine(Load),
    /// An autolink hint, and whether all of an archive that it names is to be loaded.
    Hint {
        force: bool,
    },
}

pub struct Reader<'a> {
    pub options: &'a Options,
    workspace: &'a Workspace,
    client: &'a dyn Client,
    contents: ContentsByDigest,
    /// The members of each archive, by its path.
    archives: FxHashMap<String, Range<ObjectId>>,
    pub inputs: Inputs,
    /// One for each file that is passed over.
    pub warnings: Vec<String>,
    /// Only its counts of files are set.
    pub counts: Summary,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a Options, workspace: &'a Workspace, client: &'a dyn Client) -> Self {
        Self {
            options,
            workspace,
            client,
            contents: ContentsByDigest::default(),
            archives: FxHashMap::default(),
            inputs: Inputs::default(),
            warnings: Vec::new(),
            counts: Summary::default(),
        }
    }

    /// Appends files to the link.
    pub async fn add(&mut self, files: &[(&File, Origin)]) -> Result<()> {
        self.load(files.iter().map(|(file, _)| *file).collect())
            .await?;
        let mut parents = Vec::new();
        for (file, _) in files {
            parents.extend(self.offer(file, None)?);
        }
        self.fetch_reexports(parents).await?;
        for (file, origin) in files {
            match file.contents.as_ref().context("a file has no contents")? {
                file::Contents::Archive(archive) => self.add_archive(file, archive, *origin)?,
                file::Contents::Blob(blob) => self.add_single(file, blob, *origin)?,
            }
        }
        self.inputs.libraries.arrange(self.options)
    }

    pub async fn look_up(&self, targets: Vec<lookup::Target>) -> Result<Vec<Option<File>>> {
        let count = targets.len();
        let lookups = targets.into_iter().map(|target| Lookup {
            target: Some(target),
        });
        let answers = self.client.look_up(lookups.collect()).await?;
        ensure!(answers.len() == count, "the client left lookups unanswered");
        Ok(answers)
    }

    async fn load(&mut self, files: Vec<&File>) -> Result<()> {
        let blobs = files.into_iter().flat_map(wire::file_blobs);
        let blobs = blobs.map(|blob| Ok((wire::digest_of(blob)?, blob.size)));
        let mut blobs: Vec<_> = blobs.collect::<Result<_>>()?;
        blobs.retain(|(digest, _)| !self.contents.contains_key(digest));
        let loaded = load(self.workspace, &self.options.target, blobs).await?;
        self.contents.extend(loaded);
        Ok(())
    }

    fn contents_of(&self, blob: &Blob) -> Result<(Digest, Arc<Contents>)> {
        let digest = wire::digest_of(blob)?;
        Ok((digest, Arc::clone(&self.contents[&digest].0)))
    }

    fn offer(&mut self, file: &File, wanted_as: Option<&str>) -> Result<Vec<Source>> {
        let Some(file::Contents::Blob(blob)) = &file.contents else {
            return Ok(Vec::new());
        };
        let (digest, contents) = self.contents_of(blob)?;
        if !contents.dylibs().is_empty() {
            self.inputs.library_files.push((file.path.clone(), digest));
        }
        if wanted_as.is_some() {
            check_usable(&file.path, &contents)?;
        }
        Ok(self
            .inputs
            .libraries
            .offer(&file.path, &contents, wanted_as))
    }

    /// One round trip for each level of re-exports.
    async fn fetch_reexports(&mut self, mut parents: Vec<Source>) -> Result<()> {
        loop {
            let missing = self
                .inputs
                .libraries
                .missing_reexports(&parents, self.options);
            if missing.is_empty() {
                return Ok(());
            }
            let targets = missing.iter().cloned().map(lookup::Target::Reexport);
            let found = self.look_up(targets.collect()).await?;
            self.load(found.iter().flatten().collect()).await?;
            parents.clear();
            for (wanted, file) in missing.iter().zip(&found) {
                if let Some(file) = file {
                    parents.extend(self.offer(file, Some(&wanted.install_name))?);
                }
            }
        }
    }

    fn add_single(&mut self, file: &File, blob: &Blob, origin: Origin) -> Result<()> {
        let (digest, contents) = self.contents_of(blob)?;
        let path = &file.path;
        let load = match origin {
            Origin::CommandLine(load) => Some(load),
            // A hint is no promise that the library suits this link.
            Origin::Hint { .. } if check_usable(path, &contents).is_err() => return Ok(()),
            Origin::Hint { .. } if self.is_closed_to_us(&contents) => return Ok(()),
            Origin::Hint { .. } => None,
        };
        if self.passes_over(path, &contents) {
            return Ok(());
        }
        check_usable(path, &contents)?;
        let is_program = matches!(*contents, Contents::Executable(_));
        if is_program != (load == Some(Load::BundleLoader)) {
            return Err(failed(match is_program {
                true => format!("{path}: is an executable or a bundle, which cannot be linked"),
                false => format!("{path}: is not an executable, so it cannot be a -bundle_loader"),
            }));
        }
        if contents.symbols().is_some() {
            count(&mut self.counts.objects, blob.size);
            let id = self.inputs.objects.len();
            self.inputs.entries.push(match load {
                Some(Load::Lazy) => Entry::Archive(id..id + 1, self.eagerness(origin)),
                _ => Entry::Object(id),
            });
            self.inputs.objects.push(Object {
                name: path.clone(),
                path: path.clone(),
                member: None,
                digest,
                bytes: self.contents[&digest].1.clone(),
                modified: file.modified,
                hidden: false,
                contents,
            });
            return Ok(());
        }
        count(&mut self.counts.dylibs, blob.size);
        let libraries = &mut self.inputs.libraries;
        let root = Source {
            path: path.clone(),
            contents,
            index: 0,
        };
        let position = libraries.link(root, load);
        libraries.all[position].program = is_program.then_some(digest);
        self.inputs.entries.push(Entry::Library(position));
        Ok(())
    }

    fn add_archive(&mut self, file: &File, archive: &Archive, origin: Origin) -> Result<()> {
        let members = match self.archives.get(&file.path) {
            Some(_) if matches!(origin, Origin::Hint { .. }) => return Ok(()),
            Some(members) => members.clone(),
            None => self.add_members(file, archive, origin)?,
        };
        let eagerly = self.eagerness(origin);
        self.inputs.entries.push(Entry::Archive(members, eagerly));
        Ok(())
    }

    fn eagerness(&self, origin: Origin) -> Eagerly {
        let all_load = self
            .options
            .flags
            .last_of(&[flag::ALL_LOAD, flag::NOALL_LOAD]);
        match origin {
            Origin::Hint { force: true } => Eagerly::All("-force_load_swift_libs"),
            Origin::Hint { force: false } => Eagerly::None,
            Origin::CommandLine(Load::Force) => Eagerly::All("-force_load"),
            _ if all_load == Some(flag::ALL_LOAD) => Eagerly::All("-all_load"),
            _ if self.options.has(flag::OBJC) => Eagerly::ObjectiveC,
            _ => Eagerly::None,
        }
    }

    fn is_closed_to_us(&self, contents: &Contents) -> bool {
        (contents.dylibs().first()).is_some_and(|dylib| !dylib.identity.admits(self.options))
    }

    fn passes_over(&mut self, name: &str, contents: &Contents) -> bool {
        match contents {
            Contents::OtherArchitecture(why) if !self.options.has(flag::ARCH_ERRORS_FATAL) => {
                let warning = format!("ignoring {name}: {why}");
                self.warnings
                    .extend((!self.warnings.contains(&warning)).then_some(warning));
                true
            }
            _ => false,
        }
    }

    fn add_members(
        &mut self,
        file: &File,
        archive: &Archive,
        origin: Origin,
    ) -> Result<Range<ObjectId>> {
        let first = self.inputs.objects.len();
        for (index, member) in (0..).zip(&archive.members) {
            let blob = member.blob.as_ref().context("a member has no contents")?;
            let (digest, contents) = self.contents_of(blob)?;
            let name = format!("{}({})", file.path, member.name);
            match *contents {
                Contents::Native(..) | Contents::Bitcode(_) => {}
                Contents::Invalid(_) | Contents::OtherArchitecture(_)
                    if matches!(origin, Origin::Hint { .. }) =>
                {
                    continue;
                }
                _ if self.passes_over(&file.path, &contents) => continue,
                Contents::Invalid(_)
                | Contents::OtherArchitecture(_)
                | Contents::Unsupported(_) => check_usable(&name, &contents)?,
                // Archives also carry files that are not for the linker.
                Contents::Unknown | Contents::Dylibs(_) | Contents::Executable(_) => continue,
            }
            self.inputs.objects.push(Object {
                name,
                path: file.path.clone(),
                member: Some(index),
                digest,
                bytes: self.contents[&digest].1.clone(),
                modified: member.modified,
                hidden: origin == Origin::CommandLine(Load::Hidden),
                contents,
            });
        }
        let size = wire::file_blobs(file).map(|blob| blob.size);
        count(&mut self.counts.archives, size.fold(0, u64::saturating_add));
        let members = first..self.inputs.objects.len();
        self.archives.insert(file.path.clone(), members.clone());
        Ok(members)
    }
}

fn check_usable(name: &str, contents: &Contents) -> Result<()> {
    match contents {
        Contents::Invalid(why) | Contents::OtherArchitecture(why) => {
            Err(failed(format!("{name}: {why}")))
        }
        Contents::Unsupported(why) => Err(unsupported(format!("{name} {why}"))),
        Contents::Unknown => Err(failed(format!(
            "{name}: is empty, truncated, or not an object, an archive or a library"
        ))),
        _ => Ok(()),
    }
}

fn count(counts: &mut Option<InputCounts>, bytes: u64) {
    let counts = counts.get_or_insert_default();
    counts.files += 1;
    counts.bytes = counts.bytes.saturating_add(bytes);
}
