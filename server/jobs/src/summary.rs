//! What the planner knows of one module. `server/llvm/cpp/summary/summary.h` mirrors these types.

use bitflags::bitflags;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// What the module does that only the merged program can honour.
    pub needs_merging: Option<String>,
    /// Without its folder.
    pub source_name: Bytes,
    /// The target and the module flags, as textual IR.
    pub settings: Bytes,
    /// Other named metadata, such as autolink hints, as textual IR.
    pub named_metadata: Bytes,
    pub assembly: Bytes,
    /// The symbols that the assembler finds in that, and whether it defines each.
    pub assembly_symbols: Vec<(Bytes, bool)>,
    /// Functions, then variables, then aliases. LLVM's own, such as intrinsics, are left out.
    pub globals: Vec<Global>,
    pub initializers: Vec<Initializer>,
    /// How many globals come before the list of those.
    pub initializers_at: u32,
    /// Pairs of globals that the debug info describes as one variable.
    pub companions: Vec<(u32, u32)>,
    pub units: Vec<DebugUnit>,
    pub types: Vec<DebugType>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Global {
    /// As in IR.
    pub name: Bytes,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub traits: Traits,
    /// What the definition refers to, in order of first use.
    pub uses: Vec<Use>,
    /// Instructions, or for data about as much work.
    pub weight: u32,
    /// A function's cost in the inliner's units, or a variable's bytes.
    pub size: u32,
    /// What a variable's definition guarantees, in bytes.
    pub alignment: u32,
    /// A hash of a function's type, or of what tells a constant from its namesakes.
    pub fingerprint: u64,
    /// Those of a function's attributes that its callers can use.
    pub attributes: Vec<Attribute>,
    /// The text of a function's inline assembly.
    pub assembly: Bytes,
    pub parameters: Parameters,
}

/// Each mask has a bit for each of a function's first 64 parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// The definition's plain integers and pointers.
    pub plain: u64,
    /// Those of them that it never reads.
    pub unused: u64,
    /// Those to which a call in this module passes something that `passed` cannot say.
    pub varied: u64,
    /// What this module's calls pass to the others.
    pub passed: Vec<(u8, Passed)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passed {
    /// Signed, and with both ends. A null pointer is 0.
    Range(i64, i64),
    /// The caller, as an index into [`Summary::globals`], hands on this parameter of its own.
    Parameter(u32, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GlobalKind {
    #[default]
    Function,
    Variable,
    /// Or an indirect function.
    Alias,
}

/// In the order of `llvm::GlobalValue::LinkageTypes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    External,
    AvailableExternally,
    LinkOnceAny,
    LinkOnceOdr,
    WeakAny,
    WeakOdr,
    Appending,
    Internal,
    Private,
    ExternalWeak,
    Common,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether this very definition is the one that runs.
    pub fn is_exact(self) -> bool {
        self.is_local() || self == Self::External
    }

    /// Whether the definition that runs means the same as this one.
    pub fn is_definitive(self) -> bool {
        self.is_exact()
            || matches!(
                self,
                Self::AvailableExternally | Self::LinkOnceOdr | Self::WeakOdr
            )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits(u32);

bitflags! {
    impl Traits: u32 {
        const DEFINED = 1;
        const HIDDEN = 1 << 1;
        const DSO_LOCAL = 1 << 2;
        const UNNAMED_ADDRESS = 1 << 3;
        /// In `llvm.used`.
        const USED = 1 << 4;
        const COMPILER_USED = 1 << 5;
        /// It has debug info.
        const DESCRIBED = 1 << 6;
        const CONSTANT = 1 << 7;
        const NO_RETURN = 1 << 8;
        const NO_UNWIND = 1 << 9;
        /// Code generation may start to use this name.
        const RUNTIME_CALL = 1 << 10;
        /// Passes may start to use this name.
        const LIBRARY_NAME = 1 << 11;
        const PERSONALITY = 1 << 12;
        /// A function that can be inlined, and of which a second copy does no harm.
        const INLINABLE = 1 << 13;
        const ALWAYS_INLINE = 1 << 14;
        const INLINE_HINT = 1 << 15;
        const OPTIMIZED_FOR_SIZE = 1 << 16;
        const MINSIZE = 1 << 17;
        /// By its profile.
        const HOT = 1 << 18;
        /// It may unwind although none of the functions that it calls by name does.
        const UNWINDS_ITSELF = 1 << 19;
        /// This module does nothing with the variable but load from it.
        const ONLY_READ = 1 << 20;
        /// A variable that starts as its initializer says, once in the whole process.
        const PLAIN_DATA = 1 << 21;
        const IN_SECTION = 1 << 22;
        /// A C string that a linker is certain to merge with its equals.
        const MERGEABLE_STRING = 1 << 23;
        /// Apple's linker merges these by content and ignores their labels.
        const OBJC_LITERAL = 1 << 24;
        /// A string of an annotation, which is never emitted.
        const ANNOTATION = 1 << 25;
        /// An alias that is no more than another name for its one use.
        const PLAIN_ALIAS = 1 << 26;
        /// An alias of a place within a variable, which is its one use.
        const OFFSET_ALIAS = 1 << 27;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    /// An index into [`Summary::globals`].
    pub global: u32,
    pub manner: Manner,
    pub calls: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manner(u8);

bitflags! {
    impl Manner: u8 {
        /// Anything but a call.
        const ADDRESS = 1;
        /// No relocation could reach it in another object.
        const NEAR = 1 << 1;
        const CONSTANT_ARGUMENT = 1 << 2;
        const MAY_UNWIND = 1 << 3;
        /// Every path to a return passes such a call.
        const PRECEDES_RETURN = 1 << 4;
        /// A call that is seldom reached. Only small functions say so.
        const COLD = 1 << 5;
    }
}

/// An `llvm::Attribute` of a function, its result or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    pub index: u32,
    pub kind: u32,
    /// Its number, or the ends of its range.
    pub values: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Initializer {
    pub is_destructor: bool,
    pub priority: u32,
    pub function: u32,
    /// It runs only if this global's definition is the one that the program uses.
    pub guard: Option<u32>,
}

/// A compile unit. Its items are those of [`Details`](crate::Details).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DebugUnit {
    /// Of its file's base name.
    pub name: u64,
    pub dialect: Dialect,
    pub item: u32,
    /// Stands for its enums, retained types, imports and macros.
    pub lists_item: u32,
    pub list_entries: u32,
    pub variables: Vec<DebugVariable>,
}

/// How a unit describes types. Of two, the greater can describe the other's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dialect {
    /// 2 for C++, 1 for C, and 0 for a unit whose types are never shared.
    pub rank: u8,
    pub language: u32,
    pub name_table: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugVariable {
    /// In its unit's list.
    pub position: u32,
    pub item: u32,
    pub storage: Option<u32>,
    /// For a function's static, the global that holds that function's code.
    pub host: Option<u32>,
}

/// The definition of a structure, class or union, or of an enum within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugType {
    /// Of the name by which a debugger would look for it.
    pub name: u64,
    /// Of its mangled name, or 0.
    pub identifier: u64,
    /// Equal for two types if a debugger may take one for the other.
    pub likeness: u64,
    /// Whether a declaration may stand for it.
    pub is_shareable: bool,
    pub members: u32,
}
