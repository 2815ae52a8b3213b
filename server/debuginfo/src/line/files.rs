//! The directories and files of one line table. Files keep their numbers; directories need not.

use gimli::{AttributeValue, DwForm, FileEntryFormat};
use ltod_jobs::{DebugSubstitutions, SourceFile};
use rustc_hash::FxHashMap;

use super::Header;
use crate::bytes::{Output, Reader};
use crate::placeholder::{Placeholder, real_string};
use crate::strings::StringPool;
use crate::{Error, Result};

pub struct FileTable<'a, 'header> {
    header: &'header Header<'a>,
    /// The first is the compilation directory.
    directories: Vec<&'a [u8]>,
    directory_numbers: FxHashMap<&'a [u8], usize>,
    files: Vec<Entry<'a>>,
}

/// A directory or a file.
#[derive(Default)]
struct Entry<'a> {
    path: &'a [u8],
    directory: usize,
    md5: [u8; 16],
    source: &'a [u8],
}

impl<'a, 'header> FileTable<'a, 'header> {
    pub fn restore(
        header: &'header Header<'a>,
        unit_directory: &'a [u8],
        strings: &StringPool<'a>,
        substitutions: &'a DebugSubstitutions,
    ) -> Result<Self> {
        let real = |value: Option<AttributeValue<Reader<'a>>>| {
            value.map(|value| real_string(text(value, strings)?, substitutions))
        };
        let root = real(header.directory(0)).unwrap_or(Ok(unit_directory))?;
        let mut table = Self {
            header,
            directories: vec![root],
            directory_numbers: FxHashMap::from_iter([(root, 0), (&[][..], 0)]),
            files: Vec::new(),
        };
        for file in header.file_names() {
            let mut entry = Entry {
                path: text(file.path_name(), strings)?,
                md5: *file.md5(),
                source: real(file.source()).transpose()?.unwrap_or_default(),
                directory: 0,
            };
            let directory = match source_file(&entry, substitutions) {
                Some(source) => {
                    entry.md5 = source.md5.unwrap_or(entry.md5);
                    &source.directory
                }
                None => real(file.directory(header)).unwrap_or(Ok(root))?,
            };
            entry.path = real_string(entry.path, substitutions)?;
            table.add(entry, directory);
        }
        Ok(table)
    }

    fn add(&mut self, mut file: Entry<'a>, mut directory: &'a [u8]) {
        // As LLVM does: a name that has no directory but the unit's gives up its own leading part.
        let is_root_file = self.header.version() >= 5 && self.files.is_empty();
        if !is_root_file
            && self.directory_numbers.get(directory) == Some(&0)
            && let Some(slash @ 1..) = file.path.iter().rposition(|&byte| byte == b'/')
            && slash + 1 < file.path.len()
        {
            (directory, file.path) = (&file.path[..slash], &file.path[slash + 1..]);
        }
        file.directory = *self.directory_numbers.entry(directory).or_insert_with(|| {
            self.directories.push(directory);
            self.directories.len() - 1
        });
        self.files.push(file);
    }

    pub fn write(&self, out: &mut Vec<u8>, strings: &mut StringPool<'a>) -> Result<()> {
        if self.header.version() < 5 {
            self.write_terminated_lists(out);
            return Ok(());
        }
        let directories = self.directories.iter().map(|path| Entry {
            path,
            ..Entry::default()
        });
        let directories: Vec<_> = directories.collect();
        let header = self.header;
        write_described_list(header.directory_entry_format(), &directories, out, strings)?;
        write_described_list(header.file_name_entry_format(), &self.files, out, strings)
    }

    fn write_terminated_lists(&self, out: &mut Vec<u8>) {
        const NO_TIME_OR_SIZE: [u8; 2] = [0, 0];
        for directory in &self.directories[1..] {
            out.string(directory);
        }
        out.push(0);
        for file in &self.files {
            // An empty name would end the list. LLVM gives such a file this name too.
            out.string(if file.path.is_empty() {
                b"<stdin>"
            } else {
                file.path
            });
            out.unsigned(file.directory as u64);
            out.extend_from_slice(&NO_TIME_OR_SIZE);
        }
        out.push(0);
    }
}

fn source_file<'a>(entry: &Entry, substitutions: &'a DebugSubstitutions) -> Option<&'a SourceFile> {
    Placeholder::whole(entry.path)?.file(substitutions)
}

fn text<'a>(value: AttributeValue<Reader<'a>>, strings: &StringPool<'a>) -> Result<&'a [u8]> {
    match value {
        AttributeValue::String(text) => Ok(text.slice()),
        AttributeValue::DebugLineStrRef(offset) => strings.original(offset.0),
        _ => Err(Error::Unsupported("a line table path of an unusual form")),
    }
}

fn write_described_list<'a>(
    formats: &[FileEntryFormat],
    entries: &[Entry<'a>],
    out: &mut Vec<u8>,
    strings: &mut StringPool<'a>,
) -> Result<()> {
    out.push(formats.len() as u8);
    for format in formats {
        out.unsigned(format.content_type.0.into());
        out.unsigned(format.form.0.into());
    }
    out.unsigned(entries.len() as u64);
    for entry in entries {
        for format in formats {
            match (format.content_type, format.form) {
                (gimli::DW_LNCT_path, form) => write_text(entry.path, form, out, strings)?,
                (gimli::DW_LNCT_LLVM_source, form) => write_text(entry.source, form, out, strings)?,
                (gimli::DW_LNCT_directory_index, gimli::DW_FORM_udata) => {
                    out.unsigned(entry.directory as u64);
                }
                (gimli::DW_LNCT_MD5, gimli::DW_FORM_data16) => out.extend_from_slice(&entry.md5),
                _ => return Err(Error::Unsupported("an unusual field in a line table")),
            }
        }
    }
    Ok(())
}

fn write_text<'a>(
    text: &'a [u8],
    form: DwForm,
    out: &mut Vec<u8>,
    strings: &mut StringPool<'a>,
) -> Result<()> {
    match form {
        gimli::DW_FORM_string => out.string(text),
        gimli::DW_FORM_line_strp => out.word(strings.add(text)?),
        _ => return Err(Error::Unsupported("a line table path of an unusual form")),
    }
    Ok(())
}
