//! What each byte of a binary is for, from its load commands.

use std::ops::Range;

use anyhow::Result;
use ltod_proto::{RecordedSection, SectionKind};
use ltod_shared::image::commands;
use object::{
    LittleEndian as LE, macho,
    read::macho::{LoadCommandData, MachHeader, Section as _, Segment},
};

use crate::read::mach_o::{Header, text};

const MADE_BY_THE_LINKER: [&[u8]; 10] = [
    b"__stubs",
    b"__stub_helper",
    b"__objc_stubs",
    b"__got",
    b"__la_symbol_ptr",
    b"__thread_ptrs",
    b"__unwind_info",
    b"__eh_frame",
    b"__init_offsets",
    b"__objc_imageinfo",
];

pub struct Section {
    pub described: RecordedSection,
    /// Empty for what is no section to Mach-O.
    pub addresses: Range<u64>,
}

pub fn of(binary: &[u8]) -> Result<Vec<Section>> {
    let part = |name: &str, size: u64, kind: SectionKind| Section {
        described: RecordedSection {
            name: name.into(),
            size,
            kind: kind.into(),
        },
        addresses: 0..0,
    };
    let header = size_of::<Header>() as u64 + u64::from(Header::parse(binary, 0)?.sizeofcmds(LE));
    let mut sections = vec![part(
        "header and load commands",
        header,
        SectionKind::Metadata,
    )];
    for command in commands(binary)? {
        if let Some((segment, headers)) = command.segment_64()? {
            for it in segment.sections(LE, headers)? {
                let kind = match it.file_size(LE) {
                    None => SectionKind::Zeros,
                    Some(_) if MADE_BY_THE_LINKER.contains(&it.name()) => SectionKind::Metadata,
                    Some(_) => SectionKind::Contents,
                };
                let name = format!("{},{}", text(it.segment_name()), text(it.name()));
                let addresses = it.addr(LE)..it.addr(LE).saturating_add(it.size(LE));
                sections.push(Section {
                    addresses,
                    ..part(&name, it.size(LE), kind)
                });
            }
        }
        let tables = tables_of(&command)?
            .into_iter()
            .filter(|(_, size)| *size > 0);
        sections.extend(
            tables.map(|(name, size)| {
                part(&format!("__LINKEDIT,{name}"), size, SectionKind::Metadata)
            }),
        );
    }
    let in_file = sections
        .iter()
        .map(|it| &it.described)
        .filter(|it| it.kind() != SectionKind::Zeros);
    let padding = (binary.len() as u64).saturating_sub(in_file.map(|it| it.size).sum());
    sections.push(part("padding", padding, SectionKind::Padding));
    Ok(sections)
}

fn tables_of(command: &LoadCommandData<LE>) -> Result<Vec<(&'static str, u64)>> {
    let size = |field: object::U32<LE>| u64::from(field.get(LE));
    let name = match command.cmd() {
        macho::LC_SYMTAB => {
            let table = command.data::<macho::SymtabCommand<LE>>()?;
            let entries = size(table.nsyms) * size_of::<macho::Nlist64<LE>>() as u64;
            return Ok(vec![
                ("symbols", entries),
                ("symbol names", size(table.strsize)),
            ]);
        }
        macho::LC_DYSYMTAB => {
            let table = command.data::<macho::DysymtabCommand<LE>>()?;
            return Ok(vec![("indirect symbols", 4 * size(table.nindirectsyms))]);
        }
        macho::LC_DYLD_INFO_ONLY => {
            let info = command.data::<macho::DyldInfoCommand<LE>>()?;
            let fixups = [
                info.rebase_size,
                info.bind_size,
                info.weak_bind_size,
                info.lazy_bind_size,
            ];
            return Ok(vec![
                ("fixups", fixups.map(size).iter().sum()),
                ("exports", size(info.export_size)),
            ]);
        }
        macho::LC_DYLD_CHAINED_FIXUPS => "fixups",
        macho::LC_DYLD_EXPORTS_TRIE => "exports",
        macho::LC_FUNCTION_STARTS => "function starts",
        macho::LC_DATA_IN_CODE => "data in code",
        macho::LC_CODE_SIGNATURE => "code signature",
        _ => return Ok(Vec::new()),
    };
    Ok(vec![(
        name,
        size(command.data::<macho::LinkeditDataCommand<LE>>()?.datasize),
    )])
}
