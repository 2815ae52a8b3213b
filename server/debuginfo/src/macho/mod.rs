//! The Mach-O object around the debug info.

mod layout;

use object::LittleEndian as LE;
use object::macho::{self, MachHeader64, Section64, SegmentCommand64};
use object::read::macho::{LoadCommandData, MachHeader, Section as _, Segment as _};

use crate::bytes::Moves;
use crate::{Error, Result};

pub struct Object<'a> {
    data: &'a [u8],
    commands: Vec<LoadCommandData<'a, LE>>,
    segment: &'a SegmentCommand64<LE>,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    header: &'a Section64<LE>,
    /// `None` for a section of zeros, which takes no room in the file.
    contents: Option<&'a [u8]>,
}

/// New contents for a DWARF section. A section that the object lacks stays absent.
pub struct Rewrite {
    name: &'static str,
    contents: Vec<u8>,
    /// Where its relocated fields went, if they moved.
    moves: Option<Moves>,
}

impl Rewrite {
    pub fn new(name: &'static str, contents: Vec<u8>) -> Self {
        Self {
            name,
            contents,
            moves: None,
        }
    }

    pub fn with_moves(self, moves: Moves) -> Self {
        let moves = Some(moves);
        Self { moves, ..self }
    }
}

impl<'a> Object<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let header = MachHeader64::<LE>::parse(data, 0)?;
        header.endian()?;
        if header.filetype(LE) != macho::MH_OBJECT {
            return Err(Error::Malformed("it is another kind of Mach-O file"));
        }
        let commands = header.load_commands(LE, data, 0)?;
        let commands = commands.collect::<object::read::Result<Vec<_>>>()?;
        let segments = commands.iter().filter_map(|it| it.segment_64().transpose());
        let [(segment, headers)] = segments.collect::<object::read::Result<Vec<_>>>()?[..] else {
            return Err(Error::Malformed("it does not have exactly one segment"));
        };
        let sections = segment.sections(LE, headers)?.iter();
        let sections = sections.map(|header| Section::parse(header, data));
        let object = Self {
            data,
            commands,
            segment,
            sections: sections.collect::<Result<_>>()?,
        };
        let contents = object.sections.iter().filter_map(|it| it.contents);
        if contents.map(<[u8]>::len).sum::<usize>() > data.len() {
            return Err(Error::Malformed("its sections overlap"));
        }
        Ok(object)
    }

    /// The contents of a DWARF section, which are empty if there is no such section.
    pub fn dwarf(&self, name: &str) -> &'a [u8] {
        let section = self.find_dwarf(name).map(|index| &self.sections[index]);
        section.and_then(|it| it.contents).unwrap_or_default()
    }

    fn find_dwarf(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|Section { header, .. }| {
            header.name() == name.as_bytes() && header.segment_name() == b"__DWARF"
        })
    }
}

impl<'a> Section<'a> {
    fn parse(header: &'a Section64<LE>, data: &'a [u8]) -> Result<Self> {
        let is_zeros = matches!(
            header.flags.get(LE).typ(),
            macho::S_ZEROFILL | macho::S_GB_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL
        );
        let contents = (!is_zeros).then(|| {
            data.get(header.offset.get(LE) as usize..)
                .and_then(|rest| rest.get(..header.size.get(LE) as usize))
                .ok_or(Error::Malformed("a section lies outside the file"))
        });
        let contents = contents.transpose()?;
        Ok(Self { header, contents })
    }
}
