//! What the user is told of a resolution.

use ltod_shared::ld64::flag;
use std::collections::BTreeSet;

use super::Resolved;
use crate::{diagnostics::Diagnostics, options::Flags, read::Inputs};

impl Resolved {
    /// With `-dead_strip` a duplicate that nothing reaches is no error. Only the emitter can tell,
    /// and only of one that LTO leaves alone.
    pub fn report_duplicates(&self, inputs: &Inputs, flags: &Flags, diagnostics: &mut Diagnostics) {
        let modules = self.modules.iter().filter(|_| !self.duplicates.is_empty());
        let symbols = modules.flat_map(|module| &inputs.objects[module.object].table().symbols);
        let in_bitcode: BTreeSet<_> = symbols.map(|symbol| &symbol.name).collect();
        for duplicate in &self.duplicates {
            let [first, second] = (duplicate.objects).map(|id| &inputs.objects[id].name);
            let message = format!(
                "duplicate symbol: {}\n>>> defined in {first}\n>>> defined in {second}",
                duplicate.symbol
            );
            if duplicate.overruled.is_some() {
                diagnostics.warning(&message);
            } else if !flags.has(flag::DEAD_STRIP) || in_bitcode.contains(&duplicate.symbol) {
                diagnostics.error(&message);
            }
        }
    }

    /// `-t`, `-whatsloaded` and `-why_load`.
    pub fn trace(&self, inputs: &Inputs, flags: &Flags, diagnostics: &mut Diagnostics) {
        let (all_files, why) = (flags.has(flag::T), flags.has(flag::WHY_LOAD));
        let objects = all_files || flags.has(flag::WHATSLOADED);
        for loaded in &self.loaded {
            let name = &inputs.objects[loaded.object].name;
            if let Some(reason) = loaded.reason.as_ref().filter(|_| why) {
                diagnostics.print(&format!("{reason} forced load of {name}\n"));
            }
            if objects {
                diagnostics.print(&format!("{name}\n"));
            }
        }
        let mut seen = BTreeSet::new();
        for library in &inputs.libraries.all {
            if all_files && seen.insert(&library.path) {
                diagnostics.print(&format!("{}\n", library.path));
            }
        }
    }

    /// The resolutions, in the form of the file that `ld64.lld -save-temps` writes.
    pub fn to_text(&self, inputs: &Inputs) -> String {
        let mut text = String::new();
        for module in &self.modules {
            let object = &inputs.objects[module.object];
            text += &format!("{}\n", object.name);
            for (symbol, at) in object.table().symbols.iter().zip(&module.resolutions) {
                let marks = [
                    (at.prevailing, 'p'),
                    (at.final_in_image, 'l'),
                    (at.visible_to_native, 'x'),
                ];
                let marks: String = marks
                    .iter()
                    .filter(|mark| mark.0)
                    .map(|mark| mark.1)
                    .collect();
                text += &format!("-r={},{},{marks}\n", object.name, symbol.name);
            }
        }
        text
    }
}
