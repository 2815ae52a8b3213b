//! One global of a made-up module, which refers to others by name.

use ltod_jobs::{Global, GlobalKind, Linkage, Manner, Traits};

/// Far more than a shard holds or a caller inlines.
const HUGE: u32 = 1_000_000;

#[derive(Clone)]
pub struct Definition {
    pub global: Global,
    pub references: Vec<Reference>,
    /// To native code.
    pub is_visible: bool,
}

#[derive(Clone)]
pub struct Reference {
    pub name: String,
    pub manner: Manner,
    pub is_load: bool,
}

fn define(name: &str, kind: GlobalKind, traits: Traits) -> Definition {
    Definition {
        global: Global {
            name: name.to_owned().into(),
            kind,
            traits: traits | Traits::DEFINED,
            weight: 1,
            ..Global::default()
        },
        references: Vec::new(),
        is_visible: false,
    }
}

/// A function that every caller inlines.
pub fn tiny(name: &str) -> Definition {
    define(name, GlobalKind::Function, Traits::INLINABLE)
}

/// A function that is as light, but which no caller may inline.
pub fn noinline(name: &str) -> Definition {
    tiny(name).without(Traits::INLINABLE)
}

/// A function that fills a shard.
pub fn huge(name: &str) -> Definition {
    tiny(name).weighing(HUGE).sized(HUGE)
}

/// A huge function that native code calls.
pub fn entry(name: &str) -> Definition {
    huge(name).visible()
}

pub fn variable(name: &str) -> Definition {
    define(name, GlobalKind::Variable, Traits::PLAIN_DATA).sized(8)
}

pub fn constant(name: &str) -> Definition {
    variable(name).with(Traits::CONSTANT)
}

pub fn c_string(name: &str) -> Definition {
    let traits = Traits::MERGEABLE_STRING | Traits::UNNAMED_ADDRESS;
    constant(name).linked(Linkage::Private).with(traits)
}

/// An entry of a list that is read as an array.
pub fn listed(name: &str) -> Definition {
    let traits = Traits::IN_SECTION | Traits::USED;
    variable(name).local().with(traits)
}

pub fn objc_literal(name: &str) -> Definition {
    let traits = Traits::OBJC_LITERAL | Traits::IN_SECTION | Traits::COMPILER_USED;
    variable(name).local().with(traits)
}

pub fn alias(name: &str, target: &str) -> Definition {
    define(name, GlobalKind::Alias, Traits::PLAIN_ALIAS).subtracts(target)
}

impl Definition {
    pub fn name(&self) -> &str {
        str::from_utf8(&self.global.name).unwrap()
    }

    pub fn visible(mut self) -> Self {
        self.is_visible = true;
        self
    }

    pub fn linked(mut self, linkage: Linkage) -> Self {
        self.global.linkage = linkage;
        self
    }

    pub fn local(self) -> Self {
        self.linked(Linkage::Internal)
    }

    /// Another image may override it at run time.
    pub fn replaceable(self) -> Self {
        self.linked(Linkage::WeakAny).visible()
    }

    /// Leaves only the declaration.
    pub fn declared(self) -> Self {
        self.without(Traits::DEFINED | Traits::INLINABLE | Traits::PLAIN_DATA)
    }

    pub fn with(mut self, traits: Traits) -> Self {
        self.global.traits |= traits;
        self
    }

    pub fn without(mut self, traits: Traits) -> Self {
        self.global.traits -= traits;
        self
    }

    pub fn weighing(mut self, weight: u32) -> Self {
        self.global.weight = weight;
        self
    }

    pub fn sized(mut self, size: u32) -> Self {
        self.global.size = size;
        self
    }

    pub fn with_assembly(mut self, text: &'static str) -> Self {
        self.global.assembly = text.into();
        self
    }

    pub fn calls(self, name: &str) -> Self {
        self.refers(name, Manner::MAY_UNWIND, false)
    }

    pub fn always_calls(self, name: &str) -> Self {
        self.refers(name, Manner::MAY_UNWIND | Manner::PRECEDES_RETURN, false)
    }

    pub fn loads(self, name: &str) -> Self {
        self.refers(name, Manner::ADDRESS, true)
    }

    /// Does anything with its address, such as storing to it.
    pub fn points_to(self, name: &str) -> Self {
        self.refers(name, Manner::ADDRESS, false)
    }

    /// Holding the address of one of its blocks looks the same.
    pub fn subtracts(self, name: &str) -> Self {
        self.refers(name, Manner::ADDRESS | Manner::NEAR, false)
    }

    pub fn refers(mut self, name: &str, manner: Manner, is_load: bool) -> Self {
        self.references.push(Reference {
            name: name.to_owned(),
            manner,
            is_load,
        });
        self
    }
}
