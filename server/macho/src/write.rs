use object::{
    LittleEndian as LE, U32, U64,
    macho::{self, DysymtabCommand, LinkeditDataCommand, Section64, SymtabCommand},
    pod::{self, Pod},
};

use crate::{Command, Error, Object, Result, Symbol, is_zeros, narrow};

/// What the file offsets of an object are aligned to, at most.
const FILE_ALIGNMENT: usize = 8;

/// A symbol table holds them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Local,
    Defined,
    Undefined,
}

fn group(symbol: &Symbol) -> Group {
    match symbol.n_type {
        flags if flags.is_stab() || !flags.is_ext() => Group::Local,
        flags if flags.typ() == macho::N_UNDF => Group::Undefined,
        _ => Group::Defined,
    }
}

struct File(Vec<u8>);

impl File {
    /// Returns the offset and the count. An absent table has the offset zero.
    fn table<T: Pod>(&mut self, items: &[T]) -> Result<[U32<LE>; 2]> {
        let offset = self.0.len().next_multiple_of(FILE_ALIGNMENT);
        self.0.resize(offset, 0);
        self.0.extend_from_slice(pod::bytes_of_slice(items));
        let offset = if items.is_empty() { 0 } else { offset };
        Ok([word(offset)?, word(items.len())?])
    }
}

fn word(value: usize) -> Result<U32<LE>> {
    Ok(U32::new(LE, narrow(value)?))
}

impl Object<'_> {
    pub fn write(&self) -> Result<Vec<u8>> {
        let mut order = Vec::from_iter(0..self.symbols.len());
        order.sort_by_key(|index| group(&self.symbols[*index]));
        let mut places = vec![0; order.len()];
        for (place, index) in (0..).zip(&order) {
            places[*index] = place;
        }

        let (mut segment, start) = (self.segment, self.head_size());
        let size: usize = self.sections.iter().map(|it| it.contents.len()).sum();
        let mut file = File(Vec::with_capacity(start + size + size / 2));
        file.0.resize(start, 0);
        let mut headers = self.write_sections(&mut file)?;
        let end = self.sections.iter().map(|it| it.end()).max().unwrap_or(0);
        segment.cmdsize = word(size_of_val(&segment) + size_of_val(&headers[..]))?;
        segment.nsects = word(headers.len())?;
        segment.vmsize = U64::new(LE, end.saturating_sub(segment.vmaddr.get(LE)));
        segment.fileoff = U64::new(LE, start as u64);
        segment.filesize = U64::new(LE, (file.0.len() - start) as u64);
        self.write_relocations(&places, &mut headers, &mut file)?;

        let mut commands = [pod::bytes_of(&segment), pod::bytes_of_slice(&headers)].concat();
        for command in &self.commands {
            match *command {
                Command::Plain(bytes) => commands.extend(bytes),
                Command::Table(kind, contents) => {
                    let [dataoff, datasize] = file.table(contents)?;
                    commands.extend(pod::bytes_of(&LinkeditDataCommand {
                        cmd: U32::new(LE, kind),
                        cmdsize: word(size_of::<LinkeditDataCommand<LE>>())?,
                        dataoff,
                        datasize,
                    }));
                }
            }
        }
        let symbols: Vec<_> = order.iter().map(|index| self.symbols[*index]).collect();
        self.write_symbols(&symbols, &places, &mut commands, &mut file)?;

        let mut header = self.header;
        header.ncmds = word(self.commands.len() + 3)?;
        header.sizeofcmds = word(commands.len())?;
        file.0[..start].copy_from_slice(&[pod::bytes_of(&header), &commands].concat());
        Ok(file.0)
    }

    fn head_size(&self) -> usize {
        let others = self.commands.iter().map(|command| match command {
            Command::Plain(bytes) => bytes.len(),
            Command::Table(..) => size_of::<LinkeditDataCommand<LE>>(),
        });
        size_of_val(&self.header)
            + size_of_val(&self.segment)
            + self.sections.len() * size_of::<Section64<LE>>()
            + others.sum::<usize>()
            + size_of::<SymtabCommand<LE>>()
            + size_of::<DysymtabCommand<LE>>()
    }

    /// In the order of their addresses.
    fn write_sections(&self, file: &mut File) -> Result<Vec<Section64<LE>>> {
        let start = file.0.len();
        let mut headers: Vec<_> = self.sections.iter().map(|it| it.header).collect();
        let mut by_address: Vec<_> = self.sections.iter().zip(&mut headers).collect();
        by_address.sort_by_key(|(section, _)| (section.address, section.size()));
        for (section, header) in by_address {
            header.addr = U64::new(LE, section.address);
            header.size = U64::new(LE, section.size());
            if !is_zeros(header) {
                let alignment = (section.alignment() as usize).min(FILE_ALIGNMENT);
                let offset = start + (file.0.len() - start).next_multiple_of(alignment);
                file.0.resize(offset, 0);
                file.0.extend_from_slice(&section.contents);
                header.offset = word(offset)?;
            }
        }
        Ok(headers)
    }

    fn write_relocations(
        &self,
        places: &[u32],
        headers: &mut [Section64<LE>],
        file: &mut File,
    ) -> Result<()> {
        for (section, header) in self.sections.iter().zip(headers) {
            let entries = section.relocations.iter().copied().map(|mut entry| {
                if entry.r_extern {
                    entry.r_symbolnum = *places.get(entry.r_symbolnum as usize)?;
                }
                Some(entry.relocation(LE))
            });
            let entries = entries.collect::<Option<Vec<_>>>();
            let entries = entries.ok_or(Error::Malformed("a relocation has no symbol"))?;
            [header.reloff, header.nreloc] = file.table(&entries)?;
        }
        Ok(())
    }

    fn write_symbols(
        &self,
        symbols: &[Symbol],
        places: &[u32],
        commands: &mut Vec<u8>,
        file: &mut File,
    ) -> Result<()> {
        // An entry that is no index stands for a local or an absolute symbol.
        let follow = |entry: &u32| U32::new(LE, *places.get(*entry as usize).unwrap_or(entry));
        let indirect: Vec<_> = self.indirect_symbols.iter().map(follow).collect();
        let [indirectsymoff, nindirectsyms] = file.table(&indirect)?;
        let [symoff, nsyms] = file.table(symbols)?;
        let mut strings = self.strings.to_vec();
        strings.resize(strings.len().next_multiple_of(FILE_ALIGNMENT), 0);
        let [stroff, strsize] = file.table(&strings)?;
        commands.extend(pod::bytes_of(&SymtabCommand {
            cmd: U32::new(LE, macho::LC_SYMTAB),
            cmdsize: word(size_of::<SymtabCommand<LE>>())?,
            symoff,
            nsyms,
            stroff,
            strsize,
        }));

        let [defined, undefined] = [Group::Defined, Group::Undefined]
            .map(|first| symbols.partition_point(|symbol| group(symbol) < first));
        let none = U32::default();
        commands.extend(pod::bytes_of(&DysymtabCommand {
            cmd: U32::new(LE, macho::LC_DYSYMTAB),
            cmdsize: word(size_of::<DysymtabCommand<LE>>())?,
            ilocalsym: none,
            nlocalsym: word(defined)?,
            iextdefsym: word(defined)?,
            nextdefsym: word(undefined - defined)?,
            iundefsym: word(undefined)?,
            nundefsym: word(symbols.len() - undefined)?,
            tocoff: none,
            ntoc: none,
            modtaboff: none,
            nmodtab: none,
            extrefsymoff: none,
            nextrefsyms: none,
            indirectsymoff,
            nindirectsyms,
            extreloff: none,
            nextrel: none,
            locreloff: none,
            nlocrel: none,
        }));
        Ok(())
    }
}
