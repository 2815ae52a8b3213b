//! A 64-bit Mach-O object that can be changed and written again.
//!
//! Writing chooses file offsets and the order of symbols. Addresses are the caller's business:
//! code, data and unwind info hold some without a relocation.

mod misfolding;
mod read;
mod references;
mod significance;
mod write;

use std::borrow::Cow;

use object::{
    LittleEndian as LE, U16, U32, U64,
    macho::{self, LoadCommandType, MachHeader64, Nlist64, RelocationInfo, Section64, SymbolFlags},
    read::macho::Section as _,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the object is malformed: {0}")]
    Unreadable(#[from] object::read::Error),
    #[error("the object is malformed: {0}")]
    Malformed(&'static str),
    #[error("the object has {0}, which cannot be rewritten")]
    Unsupported(&'static str),
    #[error("the object would pass Mach-O's limit of 4 GiB")]
    TooLarge,
}

pub type Result<T> = std::result::Result<T, Error>;
pub type Symbol = Nlist64<LE>;

#[derive(Clone)]
pub struct Object<'a> {
    header: MachHeader64<LE>,
    segment: macho::SegmentCommand64<LE>,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol>,
    strings: Cow<'a, [u8]>,
    indirect_symbols: Vec<u32>,
    /// Those that lead to none of the above.
    commands: Vec<Command<'a>>,
}

#[derive(Clone)]
pub struct Section<'a> {
    /// Its size counts only for a section of zeros, and its file offsets not at all.
    header: Section64<LE>,
    pub address: u64,
    pub contents: Cow<'a, [u8]>,
    pub relocations: Vec<RelocationInfo>,
}

#[derive(Clone)]
enum Command<'a> {
    Plain(&'a [u8]),
    /// Its kind, and the table that it points at.
    Table(LoadCommandType, &'a [u8]),
}

impl<'a> Object<'a> {
    /// An object with one section, `__text`, and no symbols yet.
    pub fn with_code(cpu: macho::CpuType, code: Vec<u8>) -> Self {
        let zeros = [0; size_of::<Section64<LE>>()];
        let (mut header, mut segment): (MachHeader64<LE>, macho::SegmentCommand64<LE>) =
            (zeroed(&zeros), zeroed(&zeros));
        header.magic.set(object::BigEndian, macho::MH_CIGAM_64);
        header.cputype.set(LE, cpu);
        if cpu == macho::CPU_TYPE_X86_64 {
            header
                .cpusubtype
                .set(LE, macho::CPU_SUBTYPE_X86_64_ALL.into());
        }
        header.filetype.set(LE, macho::MH_OBJECT);
        header.flags.set(LE, macho::MH_SUBSECTIONS_VIA_SYMBOLS);
        segment.cmd.set(LE, macho::LC_SEGMENT_64);
        let mut text = Section::new("__TEXT", "__text", 0, code.into());
        text.header.align.set(LE, 2);
        let flags = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
        text.header.flags.set(LE, flags);
        Self {
            header,
            segment,
            sections: vec![text],
            symbols: Vec::new(),
            strings: Cow::Borrowed(&[0]),
            indirect_symbols: Vec::new(),
            commands: Vec::new(),
        }
    }

    pub fn find(&self, segment: &str, name: &str) -> Option<usize> {
        let mut sections = self.sections.iter();
        sections.position(|section| section.is(segment, name))
    }

    /// Empty if there is no such section.
    pub fn contents(&self, segment: &str, name: &str) -> &[u8] {
        let index = self.find(segment, name);
        index.map_or(&[], |index| &self.sections[index].contents)
    }

    pub fn name(&self, symbol: &Symbol) -> &[u8] {
        self.string(symbol.n_strx.get(LE).into())
    }

    /// Each external alias of a symbol that is not defined here, and that symbol.
    pub fn indirect_symbols(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let externals = self
            .symbols
            .iter()
            .filter(|it| !it.n_type.is_stab() && it.n_type.is_ext());
        let aliases = externals.filter(|it| it.n_type.typ() == macho::N_INDR);
        aliases.map(|it| (self.name(it), self.string(it.n_value.get(LE))))
    }

    fn string(&self, offset: u64) -> &[u8] {
        let tail = self.strings.get(offset as usize..);
        let mut names = tail.unwrap_or_default().split(|byte| *byte == 0);
        names.next().unwrap_or_default()
    }

    /// Returns its index. A symbol without a section is undefined.
    pub fn add_hidden_symbol(
        &mut self,
        name: impl AsRef<[u8]>,
        place: Option<(usize, u64)>,
    ) -> Result<u32> {
        let flags = match place {
            Some(_) => macho::N_SECT | macho::N_EXT | macho::N_PEXT,
            None => SymbolFlags::from(macho::N_UNDF) | macho::N_EXT,
        };
        self.symbols.push(Symbol {
            n_strx: U32::new(LE, narrow(self.strings.len())?),
            n_type: flags,
            n_sect: place.map_or(0, |(section, _)| section as u8 + 1),
            n_desc: U16::default(),
            n_value: U64::new(LE, place.map_or(0, |(_, address)| address)),
        });
        self.strings
            .to_mut()
            .extend(name.as_ref().iter().chain(&[0]));
        narrow(self.symbols.len() - 1)
    }

    /// The first aligned address behind all sections.
    pub fn free_address(&self) -> Result<u64> {
        let ends = self.sections.iter().map(Section::end);
        let end = ends.max().unwrap_or(0);
        end.checked_next_multiple_of(8).ok_or(Error::TooLarge)
    }

    /// Whether a table lists the data that lies among instructions.
    pub fn has_data_in_code(&self) -> bool {
        let mut commands = self.commands.iter();
        commands.any(|it| matches!(it, Command::Table(macho::LC_DATA_IN_CODE, [_, ..])))
    }

    /// They name instructions by address, and a linker does as well without them.
    pub fn drop_optimization_hints(&mut self) {
        let is_hints = |it: &_| matches!(it, Command::Table(macho::LC_LINKER_OPTIMIZATION_HINT, _));
        self.commands.retain(|command| !is_hints(command));
    }
}

impl<'a> Section<'a> {
    fn new(segment: &str, name: &str, address: u64, contents: Cow<'a, [u8]>) -> Self {
        let padded = |name: &str| std::array::from_fn(|at| *name.as_bytes().get(at).unwrap_or(&0));
        let header = Section64 {
            sectname: padded(name),
            segname: padded(segment),
            ..zeroed(&[0; size_of::<Section64<LE>>()])
        };
        Self {
            header,
            address,
            contents,
            relocations: Vec::new(),
        }
    }

    pub fn is(&self, segment: &str, name: &str) -> bool {
        self.header.name() == name.as_bytes() && self.header.segment_name() == segment.as_bytes()
    }

    pub fn is_pure_code(&self) -> bool {
        self.header
            .flags
            .get(LE)
            .contains(macho::S_ATTR_PURE_INSTRUCTIONS)
    }

    pub fn alignment(&self) -> u64 {
        1 << self.header.align.get(LE).min(32)
    }

    pub fn size(&self) -> u64 {
        match is_zeros(&self.header) {
            true => self.header.size.get(LE),
            false => self.contents.len() as u64,
        }
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size())
    }
}

fn zeroed<T: object::Pod>(zeros: &[u8]) -> T {
    *object::from_bytes(zeros).expect("there are enough zeros").0
}

/// The index of the section that defines a symbol.
pub fn section_of(symbol: &Symbol) -> Option<usize> {
    let is_defined = !symbol.n_type.is_stab() && symbol.n_type.typ() == macho::N_SECT;
    usize::from(symbol.n_sect)
        .checked_sub(1)
        .filter(|_| is_defined)
}

pub fn address_of(symbol: &Symbol) -> u64 {
    symbol.n_value.get(LE)
}

fn is_zeros(header: &Section64<LE>) -> bool {
    matches!(
        header.flags.get(LE).typ(),
        macho::S_ZEROFILL | macho::S_GB_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL
    )
}

fn narrow(size: usize) -> Result<u32> {
    u32::try_from(size).map_err(|_| Error::TooLarge)
}
