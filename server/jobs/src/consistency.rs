//! Whether what a worker says of a module holds together. The planner indexes by it unchecked.

use crate::{Details, GlobalKind, Mention, Passed, Summary, Traits};

fn within<T>(list: &[T]) -> impl Fn(u32) -> bool + Copy + use<T> {
    let length = list.len();
    move |index| (index as usize) < length
}

impl Summary {
    pub fn is_consistent(&self) -> bool {
        let is_global = within(&self.globals);
        let globals_hold = self.globals.iter().all(|global| {
            let is_passed = |(parameter, passed): &(u8, Passed)| match *passed {
                Passed::Range(least, greatest) => *parameter < 64 && least <= greatest,
                Passed::Parameter(caller, own) => *parameter < 64 && own < 64 && is_global(caller),
            };
            let has_one_use = global
                .traits
                .intersects(Traits::PLAIN_ALIAS | Traits::OFFSET_ALIAS);
            global.uses.iter().all(|it| is_global(it.global))
                && global.parameters.passed.iter().all(is_passed)
                && (!has_one_use || (global.kind == GlobalKind::Alias && global.uses.len() == 1))
        });
        let mut variables = self.units.iter().flat_map(|unit| &unit.variables);
        globals_hold
            && self.initializers_at as usize <= self.globals.len()
            && (self.initializers.iter())
                .all(|it| is_global(it.function) && it.guard.is_none_or(is_global))
            && self
                .companions
                .iter()
                .all(|(a, b)| is_global(*a) && is_global(*b))
            && self
                .units
                .iter()
                .all(|unit| unit.variables.is_sorted_by(|a, b| a.position < b.position))
            && variables.all(|it| it.storage.is_none_or(is_global) && it.host.is_none_or(is_global))
    }
}

impl Details {
    pub fn is_consistent_with(&self, summary: &Summary) -> bool {
        let (is_item, is_file) = (within(&self.items), within(&self.files));
        let is_mentionable = |mention: &Mention| match *mention {
            Mention::Item(item) => is_item(item),
            Mention::Global(global) => within(&self.globals)(global),
            Mention::Type(at) => within(&self.types)(at),
            Mention::Distinct(_) => true,
            Mention::File(file) => is_file(file),
            Mention::String(at) => within(&self.strings)(at),
            Mention::Line(line) => line.file.is_none_or(is_file),
        };
        let units = summary.units.iter();
        let mut items = units.flat_map(|unit| {
            unit.variables
                .iter()
                .map(|it| it.item)
                .chain([unit.item, unit.lists_item])
        });
        (self.globals.len(), self.types.len()) == (summary.globals.len(), summary.types.len())
            && self
                .globals
                .iter()
                .chain(&self.types)
                .all(|(a, b)| is_item(*a) && is_item(*b))
            && self
                .items
                .iter()
                .all(|it| it.start <= it.end && it.end as usize <= self.mentions.len())
            && self.mentions.iter().all(is_mentionable)
            && items.all(is_item)
    }
}
