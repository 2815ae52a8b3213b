//! The symbol table, and the rules by which one definition of a name wins over another.

use ltod_jobs::{Symbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::read::ObjectId;

#[derive(Clone, Copy, Debug, Default)]
pub enum State {
    /// Nothing has mentioned it yet.
    #[default]
    Absent,
    Undefined,
    /// An archive member would define it.
    Lazy(ObjectId),
    Dylib {
        library: usize,
        weak: bool,
        referenced: bool,
    },
    Defined(Definition),
}

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// `None` where the linker defines it.
    pub owner: Option<ObjectId>,
    pub strength: Strength,
    /// Every definition that counts is hidden, or could be.
    pub hidden: bool,
    /// It is hidden only because nobody compares its address, so an export list may still name it.
    pub can_be_exported: bool,
    /// A weak definition that equals every other of its name.
    pub one_definition_rule: bool,
}

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Common { size: u64 },
    Weak,
    Strong,
}

impl Definition {
    pub fn new(symbol: &Symbol, owner: ObjectId, force_hidden: bool) -> Self {
        let hidden = symbol.hidden || force_hidden;
        Self {
            owner: Some(owner),
            strength: match symbol.kind {
                SymbolKind::Common { size } => Strength::Common { size },
                _ if symbol.weak => Strength::Weak,
                _ => Strength::Strong,
            },
            hidden: hidden || symbol.can_be_hidden,
            can_be_exported: !hidden,
            one_definition_rule: symbol.one_definition_rule,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub state: State,
    /// Native code or the command line defines it or refers to it.
    pub native: bool,
}

#[derive(Default)]
pub struct Table<'a> {
    slots: FxHashMap<&'a str, Slot>,
}

impl<'a> Table<'a> {
    pub fn get(&self, name: &str) -> Slot {
        self.slots.get(name).copied().unwrap_or_default()
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values()
    }

    fn state(&mut self, name: &'a str, native: bool) -> &mut State {
        let slot = self.slots.entry(name).or_default();
        slot.native |= native;
        &mut slot.state
    }

    /// Returns the earlier definition if both are strong.
    pub fn define(&mut self, name: &'a str, new: Definition, native: bool) -> Option<Definition> {
        let state = self.state(name, native);
        let State::Defined(old) = state else {
            *state = State::Defined(new);
            return None;
        };
        match (old.strength, new.strength) {
            (Strength::Strong, Strength::Strong) => return Some(*old),
            (Strength::Weak, Strength::Weak) => {
                old.hidden &= new.hidden;
                old.can_be_exported |= new.can_be_exported;
            }
            // Of two common symbols of one size, lld takes the later.
            (earlier, later) if later >= earlier => *old = new,
            _ => {}
        }
        None
    }

    pub fn overrule(&mut self, name: &'a str, new: Definition) {
        *self.state(name, false) = State::Defined(new);
    }

    /// Returns the archive member that the reference loads.
    pub fn refer(&mut self, name: &'a str, native: bool) -> Option<ObjectId> {
        match self.state(name, native) {
            state @ State::Absent => *state = State::Undefined,
            State::Lazy(member) => return Some(*member),
            State::Dylib { referenced, .. } => *referenced = true,
            State::Undefined | State::Defined(_) => {}
        }
        None
    }

    /// Notes that an archive member defines a name. Returns whether that loads it now.
    pub fn offer(&mut self, name: &'a str, member: ObjectId) -> bool {
        let state = self.state(name, false);
        match *state {
            State::Undefined => return true,
            State::Dylib {
                weak: true,
                referenced: true,
                ..
            } => return true,
            State::Absent | State::Dylib { weak: true, .. } => *state = State::Lazy(member),
            State::Dylib { .. } | State::Lazy(_) | State::Defined(_) => {}
        }
        false
    }

    pub fn export(&mut self, name: &'a str, library: usize, weak: bool) {
        let state = self.state(name, false);
        let referenced = match *state {
            State::Absent => false,
            State::Undefined => true,
            State::Dylib {
                weak: true,
                referenced,
                ..
            } if !weak => referenced,
            State::Dylib { .. } | State::Lazy(_) | State::Defined(_) => return,
        };
        *state = State::Dylib {
            library,
            weak,
            referenced,
        };
    }
}
