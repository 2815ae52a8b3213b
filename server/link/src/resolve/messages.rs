//! What the user is told of a resolution.

use std::collections::BTreeSet;

use super::Resolved;
use crate::{diagnostics::Diagnostics, options::Flags, read::Inputs};

impl Resolved {
    pub fn report_duplicates(&self, inputs: &Inputs, diagnostics: &mut Diagnostics) {
        for duplicate in &self.duplicates {
            let [first, second] = (duplicate.objects).map(|id| &inputs.objects[id].name);
            diagnostics.error(&format!(
                "duplicate symbol: {}\n>>> defined in {first}\n>>> defined in {second}",
                duplicate.symbol
            ));
        }
    }

    /// `-t`, `-whatsloaded` and `-why_load`.
    pub fn trace(&self, inputs: &Inputs, flags: &Flags, diagnostics: &mut Diagnostics) {
        let (all_files, why) = (flags.has("-t"), flags.has("-why_load"));
        let objects = all_files || flags.has("-whatsloaded");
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
