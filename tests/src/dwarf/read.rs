//! The entries and line rows of a linked DWARF file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{AttributeValue, DwTag, EndianSlice, LittleEndian, Operation};
use object::{Object, ObjectSection};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;

#[derive(Default)]
pub struct DebugInfo {
    /// By offset.
    pub entries: BTreeMap<usize, Entry>,
    pub rows: Vec<Row>,
    /// The MD5 of each file that has one.
    pub checksums: BTreeSet<(Rc<str>, [u8; 16])>,
}

pub struct Entry {
    pub tag: DwTag,
    pub parent: Option<usize>,
    /// The abstract or declaring entry that supplies what this one leaves out.
    pub origin: Option<usize>,
    pub name: Option<String>,
    /// Where it is declared or, for an inlined frame, called.
    pub file: Option<Rc<str>>,
    pub line: Option<u64>,
    pub column: Option<u64>,
    /// Of a function's first instruction, or of a variable with static storage.
    pub address: Option<u64>,
    pub value: Option<i128>,
}

#[derive(Debug, PartialEq)]
pub struct Row {
    pub address: u64,
    pub file: Option<Rc<str>>,
    pub line: u64,
    pub column: gimli::ColumnType,
    pub is_statement: bool,
    pub ends_prologue: bool,
    pub begins_epilogue: bool,
    pub ends_sequence: bool,
}

impl DebugInfo {
    pub fn read(path: &Path) -> Self {
        let mut info = Self::default();
        let read = info.add_file(path);
        read.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        info
    }

    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.entries.values().filter_map(|entry| entry.address)
    }

    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let bytes = fs::read(path)?;
        let file = object::File::parse(&*bytes)?;
        let mut dwarf = gimli::Dwarf::load(|id| {
            // Mach-O cuts section names short.
            let name = format!("__{:.14}", &id.name()[1..]);
            let section = file.section_by_name(&name);
            let data = section.map_or(Ok(&[][..]), |section| section.data());
            data.map(|data| EndianSlice::new(data, LittleEndian))
        })?;
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let unit = unit.unit_ref(&dwarf);
            let files = file_paths(unit)?;
            self.add_entries(unit, &files)?;
            self.add_rows(unit, &files)?;
        }
        Ok(())
    }

    fn add_entries(&mut self, unit: Unit, files: &Files) -> gimli::Result<()> {
        let mut ancestors = Vec::new();
        let mut cursor = unit.entries();
        while let Some(die) = cursor.next_dfs()? {
            ancestors.truncate(die.depth() as usize);
            let mut entry = Entry::new(die.tag(), ancestors.last().copied());
            for attribute in die.attrs() {
                entry.add_attribute(attribute, unit, files)?;
            }
            let offset = die.offset().to_unit_section_offset(&unit.header).0;
            ancestors.push(offset);
            self.entries.insert(offset, entry);
        }
        Ok(())
    }

    fn add_rows(&mut self, unit: Unit, files: &Files) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else {
            return Ok(());
        };
        if program.header().file_has_md5() {
            let checksums = program.header().file_names().iter().map(|it| *it.md5());
            self.checksums
                .extend(files.values().cloned().zip(checksums));
        }
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            self.rows.push(Row {
                address: row.address(),
                // The row that ends a sequence stands for no instruction.
                file: (files.get(&row.file_index()).cloned()).filter(|_| !row.end_sequence()),
                line: row.line().map_or(0, u64::from),
                column: row.column(),
                is_statement: row.is_stmt(),
                ends_prologue: row.prologue_end(),
                begins_epilogue: row.epilogue_begin(),
                ends_sequence: row.end_sequence(),
            });
        }
        Ok(())
    }
}

impl Entry {
    fn new(tag: DwTag, parent: Option<usize>) -> Self {
        Self {
            tag,
            parent,
            origin: None,
            name: None,
            file: None,
            line: None,
            column: None,
            address: None,
            value: None,
        }
    }

    fn add_attribute<'a>(
        &mut self,
        attribute: &gimli::Attribute<Reader<'a>>,
        unit: Unit<'a>,
        files: &Files,
    ) -> gimli::Result<()> {
        match (attribute.name(), attribute.value()) {
            (gimli::DW_AT_name, name) => self.name = Some(text(unit, name)?),
            (gimli::DW_AT_decl_line | gimli::DW_AT_call_line, line) => {
                self.line = line.udata_value();
            }
            (gimli::DW_AT_call_column, column) => self.column = column.udata_value(),
            (_, AttributeValue::FileIndex(index)) => self.file = files.get(&index).cloned(),
            (gimli::DW_AT_low_pc, address) => self.address = unit.attr_address(address)?,
            (gimli::DW_AT_location, AttributeValue::Exprloc(place)) => {
                self.address = static_address(place, unit)?;
            }
            (gimli::DW_AT_const_value, value) => {
                let unsigned = value.udata_value().map(i128::from);
                self.value = unsigned.or(value.sdata_value().map(i128::from));
            }
            (gimli::DW_AT_abstract_origin | gimli::DW_AT_specification, origin) => {
                self.origin = match origin {
                    AttributeValue::UnitRef(it) => Some(it.to_unit_section_offset(&unit.header).0),
                    AttributeValue::DebugInfoRef(offset) => Some(offset.0),
                    _ => None,
                };
            }
            _ => {}
        }
        Ok(())
    }
}

/// Full paths by file number.
type Files = BTreeMap<u64, Rc<str>>;

fn file_paths(unit: Unit) -> gimli::Result<Files> {
    let mut files = Files::new();
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Ok(files);
    };
    let first = u64::from(header.version() < 5);
    for (number, file) in (first..).zip(header.file_names()) {
        let mut path = PathBuf::new();
        path.extend(unit.comp_dir.map(|it| it.to_string_lossy().into_owned()));
        if let Some(directory) = file
            .directory(header)
            .filter(|_| file.directory_index() > 0)
        {
            path.push(text(unit, directory)?);
        }
        path.push(text(unit, file.path_name())?);
        let path: PathBuf = path.components().collect();
        files.insert(number, path.to_string_lossy().into());
    }
    Ok(files)
}

fn text<'a>(unit: Unit<'a>, value: AttributeValue<Reader<'a>>) -> gimli::Result<String> {
    Ok(unit.attr_string(value)?.to_string_lossy().into_owned())
}

fn static_address<'a>(
    place: gimli::Expression<Reader<'a>>,
    unit: Unit<'a>,
) -> gimli::Result<Option<u64>> {
    let mut operations = place.operations(unit.encoding());
    let first = operations.next()?;
    Ok(match (first, operations.next()?) {
        // A local that merely holds a global's address.
        (_, Some(Operation::StackValue)) => None,
        (Some(Operation::Address { address }), _) => Some(address),
        (Some(Operation::AddressIndex { index }), _) => Some(unit.address(index)?),
        (Some(Operation::UnsignedConstant { value }), Some(Operation::TLS)) => Some(value),
        _ => None,
    })
}
