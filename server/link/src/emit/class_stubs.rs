//! The stubs of Objective-C's class messages, which newer compilers leave to the linker. Each puts
//! its class in the first register and goes on to its selector's stub, which the emitter makes.

use std::collections::BTreeSet;

use anyhow::Result;
use ltod_jobs::symbol_bytes;
use ltod_macho::Object;
use object::macho::{self, RelocationInfo};

use crate::{
    lto::GeneratedObject,
    options::Target,
    resolve::{SELECTOR_STUB, class_stub},
    workspace::Workspace,
};

pub fn generate(
    names: &BTreeSet<String>,
    target: &Target,
    workspace: &Workspace,
) -> Result<GeneratedObject> {
    // The code, then the place and the type of each relocation. The last is the jump's.
    let (code, relocations): (&[u32], &[_]) = match target.cpu_type() {
        // adrp x0, class@GOTPAGE; ldr x0, [x0, class@GOTPAGEOFF]; b selector
        macho::CPU_TYPE_ARM64 => (
            &[0x9000_0000, 0xf940_0000, 0x1400_0000],
            &[
                (0, macho::ARM64_RELOC_GOT_LOAD_PAGE21, true),
                (4, macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12, false),
                (8, macho::ARM64_RELOC_BRANCH26, true),
            ],
        ),
        // movq class@GOTPCREL(%rip), %rdi; jmp selector
        _ => (
            &[0x003d_8b48, 0xe900_0000, 0],
            &[
                (3, macho::X86_64_RELOC_GOT_LOAD, true),
                (8, macho::X86_64_RELOC_BRANCH, true),
            ],
        ),
    };
    let code: Vec<_> = code.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut object = Object::with_code(target.cpu_type(), code.repeat(names.len()));
    let stubs = names
        .iter()
        .filter_map(|name| Some((name, class_stub(name)?)));
    for (start, (name, (selector, class))) in (0..).step_by(code.len()).zip(stubs) {
        object.add_hidden_symbol(symbol_bytes(name), Some((0, start.into())))?;
        let selector = format!("{SELECTOR_STUB}{selector}");
        let class = object.add_hidden_symbol(symbol_bytes(class), None)?;
        let selector = object.add_hidden_symbol(symbol_bytes(&selector), None)?;
        for (number, &(offset, r_type, r_pcrel)) in (1..).zip(relocations) {
            object.sections[0].relocations.push(RelocationInfo {
                r_address: start + offset,
                r_symbolnum: if number == relocations.len() {
                    selector
                } else {
                    class
                },
                r_pcrel,
                r_length: 2,
                r_extern: true,
                r_type,
            });
        }
    }
    GeneratedObject::new("class-stubs".to_owned(), &object.write()?, workspace)
}
