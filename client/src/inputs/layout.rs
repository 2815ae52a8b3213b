//! What kind of file an input is, and where its parts lie. Only headers are read.

use anyhow::{Context, Result, anyhow, ensure};
use ltod_shared::{is_bitcode, ld64, platform::arch_name};
use object::{
    LittleEndian, ReadRef, archive, macho,
    read::{
        archive::ArchiveFile,
        macho::{FatArch, MachHeader, MachOFatFile},
    },
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Bitcode,
    Object,
    Archive,
    ThinArchive,
    /// A dynamic library, or a stub of one.
    Dylib,
    Other,
}

/// A range of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Empty unless it is an archive's member.
    pub name: String,
    pub kind: Kind,
    pub span: Span,
    pub modified: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub kind: Kind,
    /// An archive's members, or else the one slice for the link's architecture. The parts of a
    /// thin archive are only names.
    pub parts: Vec<Part>,
}

impl Layout {
    /// A universal file gives its first slice, unless it has one for `arch`.
    pub fn of<'a>(data: impl ReadRef<'a>, arch: Option<&str>) -> Result<Self> {
        let span = slice(data, arch)?;
        let kind = kind_of(data, span);
        if !matches!(kind, Kind::Archive | Kind::ThinArchive) {
            return Ok(Self::single(kind, span));
        }
        let parts = members(data, span).context("the archive is truncated or damaged")?;
        Ok(Self { kind, parts })
    }

    pub fn single(kind: Kind, span: Span) -> Self {
        let part = Part {
            name: String::new(),
            kind,
            span,
            modified: 0,
        };
        Self {
            kind,
            parts: vec![part],
        }
    }
}

fn slice<'a>(data: impl ReadRef<'a>, arch: Option<&str>) -> Result<Span> {
    let size = data.len().map_err(|()| anyhow!("it cannot be read"))?;
    let magic = data.read_at::<[u8; 4]>(0).ok();
    let slices = match magic.map(|magic| u32::from_be_bytes(*magic)) {
        Some(macho::FAT_MAGIC) => slices::<macho::FatArch32>(data),
        Some(macho::FAT_MAGIC_64) => slices::<macho::FatArch64>(data),
        _ => return Ok(Span { offset: 0, size }),
    };
    let slices = slices.context("the universal file is truncated or damaged")?;
    // Any slice has the server say that the file is for another architecture.
    let mut wanted = slices.iter().filter(|(name, _)| arch == Some(*name));
    let &(_, span) = (wanted.next().or(slices.first())).context("the universal file is empty")?;
    ensure!(
        span.offset.saturating_add(span.size) <= size,
        "the universal file is truncated"
    );
    Ok(span)
}

fn slices<'a, Fat: FatArch>(data: impl ReadRef<'a>) -> Result<Vec<(&'static str, Span)>> {
    let describe = |slice: &Fat| {
        let (offset, size) = slice.file_range();
        (
            arch_name(slice.cputype(), slice.cpusubtype()),
            Span { offset, size },
        )
    };
    Ok(MachOFatFile::<Fat>::parse(data)?
        .arches()
        .iter()
        .map(describe)
        .collect())
}

fn kind_of<'a>(data: impl ReadRef<'a>, span: Span) -> Kind {
    let head = data
        .read_bytes_at(span.offset, span.size.min(64))
        .unwrap_or_default();
    if is_bitcode(head) {
        Kind::Bitcode
    } else if head.starts_with(&archive::MAGIC) {
        Kind::Archive
    } else if head.starts_with(&archive::THIN_MAGIC) {
        Kind::ThinArchive
    } else if let Ok(header) = macho::MachHeader64::<LittleEndian>::parse(head, 0) {
        match header.filetype(LittleEndian) {
            macho::MH_OBJECT => Kind::Object,
            macho::MH_DYLIB | macho::MH_DYLIB_STUB => Kind::Dylib,
            _ => Kind::Other,
        }
    } else if is_stub(data, span, head) {
        Kind::Dylib
    } else {
        Kind::Other
    }
}

fn is_stub<'a>(data: impl ReadRef<'a>, span: Span, head: &[u8]) -> bool {
    let head = ld64::without_bom(head).trim_ascii_start();
    let mentions = |key: &str| {
        let text = data.read_bytes_at(span.offset, span.size);
        text.is_ok_and(|text| String::from_utf8_lossy(text).contains(key))
    };
    head.starts_with(b"--- !tapi")
        || (head.starts_with(b"---") && mentions("\ninstall-name:"))
        || (head.starts_with(b"{") && mentions("\"tapi_tbd_version\""))
}

fn members<'a>(data: impl ReadRef<'a>, span: Span) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for member in ArchiveFile::parse(Window { data, span })?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let (offset, size) = member.file_range();
        let fits = member.is_thin() || offset.saturating_add(size) <= span.size;
        ensure!(fits, "{name} ends past the end of the file");
        let span = Span {
            offset: span.offset + offset,
            size,
        };
        let kind = if member.is_thin() {
            Kind::Other
        } else {
            kind_of(data, span)
        };
        let modified = member.date().unwrap_or(0);
        parts.push(Part {
            name,
            kind,
            span,
            modified,
        });
    }
    Ok(parts)
}

/// A slice of a file, read as if it were the whole.
#[derive(Clone, Copy)]
struct Window<R> {
    data: R,
    span: Span,
}

impl<'a, R: ReadRef<'a>> ReadRef<'a> for Window<R> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.span.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if offset.saturating_add(size) > self.span.size {
            return Err(());
        }
        self.data.read_bytes_at(self.span.offset + offset, size)
    }

    fn read_bytes_at_until(self, range: std::ops::Range<u64>, end: u8) -> Result<&'a [u8], ()> {
        let within = |offset: u64| self.span.offset + offset.min(self.span.size);
        self.data
            .read_bytes_at_until(within(range.start)..within(range.end), end)
    }
}
