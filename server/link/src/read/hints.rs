//! Autolink hints: libraries that objects ask for themselves.

use anyhow::Result;
use ltod_proto::lookup::Target;
use ltod_shared::ld64::flag;
use rustc_hash::FxHashSet;

use super::{
    inputs::ObjectId,
    reader::{Origin, Reader},
};
use crate::{diagnostics::Diagnostics, options::Kind};

#[derive(Default)]
pub struct Hints {
    seen: FxHashSet<Vec<String>>,
    /// One for each hint that led nowhere.
    warnings: Vec<String>,
}

impl Hints {
    /// Adds the libraries that new hints name. Returns whether there were any. Those in assembly
    /// show only in the `generated` code.
    pub async fn follow(
        &mut self,
        objects: Vec<ObjectId>,
        generated: &[Vec<String>],
        reader: &mut Reader<'_>,
    ) -> Result<bool> {
        let options = reader.options;
        if options.kind == Kind::Relocatable || options.has(flag::IGNORE_AUTO_LINK) {
            return Ok(false);
        }
        let (targets, described): (Vec<_>, Vec<_>) =
            self.unseen(objects, generated, reader).into_iter().unzip();
        if targets.is_empty() {
            return Ok(false);
        }
        let found = reader.look_up(targets.clone()).await?;
        let mut files = Vec::new();
        for ((target, described), file) in targets.iter().zip(described).zip(&found) {
            let is_swift = matches!(target, Target::Library(name) if name.starts_with("swift"));
            let force = is_swift && options.has(flag::FORCE_LOAD_SWIFT_LIBS);
            match file {
                Some(file) => files.push((file, Origin::Hint { force })),
                None => self.warnings.push(format!("{described}, was not found")),
            }
        }
        reader.add(&files).await?;
        Ok(!files.is_empty())
    }

    /// What to look up for each new hint, and how a warning would name it.
    fn unseen(
        &mut self,
        objects: Vec<ObjectId>,
        generated: &[Vec<String>],
        reader: &Reader,
    ) -> Vec<(Target, String)> {
        let ignored: Vec<_> = reader
            .options
            .flags
            .values(flag::IGNORE_AUTO_LINK_OPTION)
            .collect();
        let mut unseen = Vec::new();
        let objects = objects.into_iter().map(|id| &reader.inputs.objects[id]);
        let hints = objects.map(|object| (&*object.name, &object.table().linker_options[..]));
        for (object, hints) in hints.chain([("the bitcode", generated)]) {
            for hint in hints {
                if self.seen.contains(hint) {
                    continue;
                }
                self.seen.insert(hint.clone());
                let described = format!("{}, which {object} autolinks", hint.join(" "));
                match parse(hint) {
                    Some((name, _)) if ignored.contains(&name) => {}
                    Some((name, target)) => unseen.push((target(name.to_owned()), described)),
                    None => self.warnings.push(format!("{described}, is not supported")),
                }
            }
        }
        unseen
    }

    /// Objects hint at much that they never use, so a hint that led nowhere rarely `matters`.
    pub fn report(&self, diagnostics: &mut Diagnostics, matters: bool) {
        for warning in self.warnings.iter().filter(|_| matters) {
            diagnostics.warning(warning);
        }
    }
}

type MakeTarget = fn(String) -> Target;

fn parse(hint: &[String]) -> Option<(&str, MakeTarget)> {
    match hint {
        [option] => Some((option.strip_prefix("-l")?, Target::Library)),
        [option, name] if option == "-framework" => Some((name, Target::Framework)),
        _ => None,
    }
}
