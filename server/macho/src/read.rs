use std::borrow::Cow;

use object::{
    LittleEndian as LE, U32,
    macho::{self, MachHeader64, Section64},
    pod::{self, Pod},
    read::macho::{MachHeader, Section as _, Segment as _},
};

use crate::{Command, Error, Object, Result, Section, Symbol, is_zeros};

impl<'a> Object<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let header = MachHeader64::<LE>::parse(data, 0)?;
        header.endian()?;
        if header.filetype(LE) != macho::MH_OBJECT {
            return Err(Error::Malformed("it is another kind of Mach-O file"));
        }
        let (mut segments, mut commands) = (Vec::new(), Vec::new());
        let (mut symbols, mut strings, mut indirect) = (&[][..], &[][..], &[][..]);
        for command in header.load_commands(LE, data, 0)? {
            let command = command?;
            match command.cmd() {
                macho::LC_SEGMENT_64 => segments.extend(command.segment_64()?),
                macho::LC_SYMTAB => {
                    let table: &macho::SymtabCommand<LE> = command.data()?;
                    symbols = items::<Symbol>(data, table.symoff, table.nsyms)?;
                    strings = items::<u8>(data, table.stroff, table.strsize)?;
                }
                macho::LC_DYSYMTAB => {
                    let table: &macho::DysymtabCommand<LE> = command.data()?;
                    indirect = items::<U32<LE>>(data, table.indirectsymoff, table.nindirectsyms)?;
                }
                kind @ (macho::LC_DATA_IN_CODE | macho::LC_LINKER_OPTIMIZATION_HINT) => {
                    let table: &macho::LinkeditDataCommand<LE> = command.data()?;
                    let contents = items(data, table.dataoff, table.datasize)?;
                    commands.push(Command::Table(kind, contents));
                }
                macho::LC_BUILD_VERSION
                | macho::LC_LINKER_OPTION
                | macho::LC_SOURCE_VERSION
                | macho::LC_UUID
                | macho::LC_VERSION_MIN_IPHONEOS
                | macho::LC_VERSION_MIN_MACOSX
                | macho::LC_VERSION_MIN_TVOS
                | macho::LC_VERSION_MIN_WATCHOS => {
                    commands.push(Command::Plain(command.raw_data()))
                }
                _ => return Err(Error::Unsupported("an unknown load command")),
            }
        }
        let [(segment, headers)] = segments[..] else {
            return Err(Error::Unsupported("other than one segment"));
        };
        let headers = segment.sections(LE, headers)?;
        let stored = headers.iter().filter(|header| !is_zeros(header));
        let sizes = stored.map(|header| u128::from(header.size.get(LE)));
        let tables = headers.iter().map(|it| 8 * u128::from(it.nreloc.get(LE)));
        if sizes.chain(tables).sum::<u128>() > data.len() as u128 {
            return Err(Error::Malformed("its sections overlap"));
        }
        let sections = headers.iter().map(|header| Section::parse(header, data));
        Ok(Self {
            header: *header,
            segment: *segment,
            sections: sections.collect::<Result<_>>()?,
            symbols: symbols.to_vec(),
            strings: strings.into(),
            indirect_symbols: indirect.iter().map(|entry| entry.get(LE)).collect(),
            commands,
        })
    }
}

impl<'a> Section<'a> {
    fn parse(header: &Section64<LE>, data: &'a [u8]) -> Result<Self> {
        let stored = (data.get(header.offset.get(LE) as usize..))
            .and_then(|rest| rest.get(..header.size.get(LE) as usize));
        let contents = match is_zeros(header) {
            true => &[],
            false => stored.ok_or(Error::Malformed("a section lies outside the file"))?,
        };
        let relocations = header.relocations(LE, data)?.iter();
        Ok(Self {
            header: *header,
            address: header.addr.get(LE),
            contents: Cow::Borrowed(contents),
            relocations: relocations.map(|entry| entry.info(LE)).collect(),
        })
    }
}

fn items<T: Pod>(data: &[u8], offset: U32<LE>, count: U32<LE>) -> Result<&[T]> {
    data.get(offset.get(LE) as usize..)
        .and_then(|rest| pod::slice_from_bytes(rest, count.get(LE) as usize).ok())
        .map(|(items, _)| items)
        .ok_or(Error::Malformed("a table lies outside the file"))
}
