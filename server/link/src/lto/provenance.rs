//! Where generated code came from, for the link's account and its map.

use std::hash::BuildHasher;

use anyhow::Result;
use ltod_jobs::{Details, GlobalKind, Linkage, Recipe, Summary, Traits};
use ltod_plan::{Keeper, Plan, Role, Traced, symbol_name, without_counters};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};

use super::summaries::Summarized;
use crate::{read::ObjectId, workspace::Workspace};

/// The object of a definition, from its IR name and the index of its module.
pub type Origin<'a> = dyn Fn(&[u8], u32) -> Option<ObjectId> + Sync + 'a;

/// Of all that was planned.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub definitions: Vec<Definition>,
    pub module_flags: u64,
    /// 0 without one.
    pub profile: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Definition {
    /// Without the counters with which compilers number their locals.
    pub symbol: String,
    pub object: Option<ObjectId>,
    pub keeper: Keeper,
    pub mark: u32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Function,
    Variable,
    /// It has no name in the source.
    Private,
    /// Of this size.
    String(u32),
}

/// What one shard is made of.
#[derive(Serialize, Deserialize)]
pub enum Makeup {
    Thin(ObjectId),
    Planned {
        /// Indexes of definitions.
        members: Vec<(u32, Role)>,
        /// As in the link's account. Their names are known only if the shard's key was worked out.
        types: Vec<(u64, String)>,
    },
}

impl Provenance {
    pub fn of(
        plan: &Plan,
        modules: &[&Summarized],
        origin: &Origin,
        workspace: &Workspace,
    ) -> Result<Self> {
        let marks = || {
            modules
                .par_iter()
                .map(|it| it.marks(workspace))
                .collect::<Result<Vec<_>>>()
        };
        let (marks, trace) = rayon::join(marks, || plan.trace());
        let marks = marks?;
        let definition = |Traced {
                              global,
                              place,
                              keeper,
                          }| Definition {
            symbol: match global.linkage.is_local() {
                true => symbol_name(&without_counters(&global.name)),
                false => symbol_name(&global.name),
            },
            object: place.and_then(|(module, _)| origin(&global.name, module)),
            keeper,
            mark: place.map_or(0, |(module, index)| marks[module as usize][index as usize]),
            form: match global.kind {
                _ if global.traits.contains(Traits::MERGEABLE_STRING) => Form::String(global.size),
                _ if global.linkage == Linkage::Private => Form::Private,
                GlobalKind::Function => Form::Function,
                GlobalKind::Variable | GlobalKind::Alias => Form::Variable,
            },
        };
        let flags: FxHashSet<_> = modules.iter().map(|it| &it.summary.settings).collect();
        let hash = |sum: u64, text| sum ^ FxBuildHasher.hash_one(text);
        let has_profile =
            |text: &&&bytes::Bytes| String::from_utf8_lossy(text).contains("\"ProfileSummary\"");
        Ok(Self {
            definitions: trace.into_par_iter().map(definition).collect(),
            module_flags: flags.iter().fold(0, hash),
            profile: flags.iter().filter(has_profile).fold(0, hash),
        })
    }
}

impl Makeup {
    /// `modules` has an entry for each of the recipe's sources.
    pub fn planned<'a>(
        members: &[(Option<u32>, Role)],
        recipe: &Recipe,
        modules: impl Iterator<Item = (&'a Summary, Option<&'a Details>)>,
    ) -> Self {
        let mut types = Vec::new();
        for (source, (summary, details)) in recipe.sources.modules.iter().zip(modules) {
            let names = details
                .filter(|_| !source.types.is_empty())
                .map(|it| it.type_names.split(|byte| *byte == 0));
            let names: Vec<_> = names.into_iter().flatten().collect();
            types.extend(source.types.iter().map(|at| {
                let (described, name) = (summary.types[*at as usize], names.get(*at as usize));
                let name = String::from_utf8_lossy(name.copied().unwrap_or_default());
                (
                    described.name << 32 | described.likeness >> 32,
                    name.into_owned(),
                )
            }));
        }
        let members = members
            .iter()
            .filter_map(|(at, role)| Some(((*at)?, *role)));
        Self::Planned {
            members: members.collect(),
            types,
        }
    }
}
