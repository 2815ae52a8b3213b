//! A finished plan, in which globals are looked up by the names that their modules gave them.

use bytes::Bytes;
use ltod_jobs::{Linkage, Recipe, Slot, Traits};

use super::program::{Place, Program};
use crate::{Plan, Shard, symbol_name};

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub shards: Vec<Planned>,
}

#[derive(Debug, PartialEq)]
pub struct Planned {
    pub wave: usize,
    pub recipe: Recipe,
    pub modules: Vec<u32>,
    pub functions: Vec<(Bytes, u32)>,
    /// For each slot: the global that it is made from, and that global's name.
    pub origins: Vec<(Place, Bytes)>,
}

pub fn is_emitted(slot: &Slot) -> bool {
    slot.traits.contains(Traits::DEFINED) && !is_imported(slot)
}

pub fn is_imported(slot: &Slot) -> bool {
    slot.linkage == Linkage::AvailableExternally
}

/// The name that it has in the object.
pub fn final_name(slot: &Slot) -> &Bytes {
    slot.afterwards.as_ref().map_or(&slot.name, |it| &it.name)
}

pub fn alias_of(slot: &Slot) -> Option<&Bytes> {
    slot.afterwards.as_ref()?.alias.as_ref()
}

/// The name by which other objects can reach a definition.
pub fn global_name(slot: &Slot) -> Option<&Bytes> {
    let renamed = slot.afterwards.as_ref();
    match renamed.map_or(slot.linkage, |it| it.linkage).is_local() {
        true => alias_of(slot),
        false => Some(final_name(slot)),
    }
}

impl Outcome {
    pub fn new(program: &Program, mut plan: Plan) -> Self {
        let (mut shards, mut next, mut wave) = (Vec::new(), plan.first_wave(), 0);
        while !next.is_empty() {
            let slots = next.iter().flat_map(|it| &it.recipe.contents.slots);
            let foreign = slots.filter(|slot| !is_emitted(slot));
            let undefined: Vec<_> = foreign.map(|it| symbol_name(final_name(it))).collect();
            shards.extend(next.into_iter().map(|it| Planned::new(program, it, wave)));
            next = plan.next_wave(undefined.iter().map(String::as_str));
            wave += 1;
        }
        Self { shards }
    }

    /// The shards that emit a global of this name.
    pub fn homes(&self, name: &str) -> Vec<&Planned> {
        let emits = |shard: &&Planned| shard.all(name).any(is_emitted);
        self.shards.iter().filter(emits).collect()
    }

    #[track_caller]
    pub fn home(&self, name: &str) -> &Planned {
        let homes = self.homes(name);
        assert_eq!(homes.len(), 1, "shards that emit {name}");
        homes[0]
    }

    #[track_caller]
    pub fn definition(&self, name: &str) -> &Slot {
        self.home(name).slot(name)
    }

    /// What the shard of `user` is told of `used`.
    #[track_caller]
    pub fn seen(&self, user: &str, used: &str) -> &Slot {
        self.home(user).slot(used)
    }

    #[track_caller]
    pub fn are_together(&self, one: &str, other: &str) -> bool {
        self.home(one).name() == self.home(other).name()
    }

    #[track_caller]
    pub fn only(&self, holds: impl Fn(&Planned) -> bool) -> &Planned {
        let found: Vec<_> = self.shards.iter().filter(|it| holds(it)).collect();
        assert_eq!(found.len(), 1, "shards of that kind");
        found[0]
    }
}

impl Planned {
    fn new(program: &Program, shard: Shard, wave: usize) -> Self {
        let origin = |&(source, global): &(u32, u32)| {
            let place = (shard.modules[source as usize] as usize, global as usize);
            (place, program.global(place).name.clone())
        };
        let origins: Vec<_> = shard.recipe.sources.origins.iter().map(origin).collect();
        let owned = origins
            .iter()
            .zip(&shard.members)
            .filter(|(_, it)| it.1 == crate::Role::Owned);
        let functions = owned.filter(|((place, _), _)| {
            program.global(*place).kind == ltod_jobs::GlobalKind::Function
        });
        let functions = functions
            .map(|((place, name), _)| (name.clone(), place.0 as u32))
            .collect();
        Self {
            wave,
            origins,
            recipe: shard.recipe,
            modules: shard.modules,
            functions,
        }
    }

    pub fn name(&self) -> &str {
        &self.recipe.contents.name
    }

    pub fn slots(&self) -> impl Iterator<Item = (&Slot, &(Place, Bytes))> {
        self.recipe.contents.slots.iter().zip(&self.origins)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Slot> + use<'_> {
        let name = name.to_owned();
        let named = self.slots().filter(move |(_, origin)| origin.1 == name);
        named.map(|(slot, _)| slot)
    }

    #[track_caller]
    pub fn slot(&self, name: &str) -> &Slot {
        let all: Vec<_> = self.all(name).collect();
        assert_eq!(all.len(), 1, "slots for {name} in {}", self.name());
        all[0]
    }
}
