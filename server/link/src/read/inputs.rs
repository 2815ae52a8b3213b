//! A link's inputs, as resolution sees them.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use ltod_jobs::ModuleSymbols;
use ltod_shared::Digest;

use super::{contents::Contents, libraries::Libraries, particulars::Particulars};

/// An index into [`Inputs::objects`].
pub type ObjectId = usize;

/// A native or bitcode object, alone or in an archive.
pub struct Object {
    /// As the user knows it: `main.o` or `libbar.a(bar.o)`.
    pub name: String,
    /// Its file, as typed.
    pub path: String,
    /// Its index in its archive.
    pub member: Option<u32>,
    pub digest: Digest,
    /// Those of a small native object, which is cheaper to hold than to read again.
    pub bytes: Option<Bytes>,
    pub modified: u64,
    /// From a `-load_hidden` archive.
    pub hidden: bool,
    pub contents: Arc<Contents>,
}

impl Object {
    pub fn table(&self) -> &ModuleSymbols {
        self.contents.symbols().expect("an object has symbols")
    }

    pub fn particulars(&self) -> &Particulars {
        match &*self.contents {
            Contents::Native(_, particulars) => particulars,
            _ => unreachable!("only native code is emitted"),
        }
    }

    pub fn is_bitcode(&self) -> bool {
        matches!(*self.contents, Contents::Bitcode(_))
    }
}

/// Which of an archive's members load although nothing refers to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eagerly {
    None,
    ObjectiveC,
    /// The flag that asks for it.
    All(&'static str),
}

pub enum Entry {
    Object(ObjectId),
    Archive(Range<ObjectId>, Eagerly),
    /// An index into [`Libraries::all`].
    Library(usize),
}

#[derive(Default)]
pub struct Inputs {
    pub objects: Vec<Object>,
    pub libraries: Libraries,
    /// Every file that describes a library.
    pub library_files: Vec<(String, Digest)>,
    /// The command line's order, then that of autolink hints.
    pub entries: Vec<Entry>,
}
