//! All that the emitter's steps are given.

use ltod_jobs::{Resolution, Symbol};
use ltod_shared::ld64::flag;

use super::stage::Owner;
use crate::{
    lto::{Generated, GeneratedObject},
    options::Options,
    read::{Inputs, Object, ObjectId, Particulars},
    resolve::{Part, Resolved},
};

/// A link whose code is all native by now.
pub struct Program<'a> {
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub resolved: &'a Resolved,
    /// LTO's, and then the stubs of class messages.
    pub objects: &'a [GeneratedObject],
    pub generated: &'a Generated,
}

impl<'a> Program<'a> {
    /// Where the user's debugger will find the generated code, if that is kept.
    pub fn lto_path(&self) -> Option<&'a str> {
        let has_debug_info = self
            .objects
            .iter()
            .any(|it| it.stored.particulars.has_debug_info);
        let default = self
            .options
            .default_lto_path
            .as_deref()
            .filter(|_| has_debug_info);
        self.options.flags.last(flag::OBJECT_PATH_LTO).or(default)
    }

    pub fn particulars(&self) -> impl Iterator<Item = (Owner, &'a Particulars)> + use<'a> {
        let inputs = self.inputs;
        let native = self.resolved.parts.iter().filter_map(|part| match *part {
            Part::Native(id) => Some((Owner::Native(id), inputs.objects[id].particulars())),
            Part::Generated => None,
        });
        let generated = self.objects.iter().enumerate();
        native.chain(generated.map(|(index, it)| (Owner::Generated(index), &it.stored.particulars)))
    }

    pub fn native_objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let inputs = self.inputs;
        self.resolved.parts.iter().filter_map(|part| match part {
            Part::Native(id) => Some(&inputs.objects[*id]),
            Part::Generated => None,
        })
    }

    /// The external symbols of all that the emitter gets.
    pub fn symbols(&self) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        let native = self
            .native_objects()
            .flat_map(|object| &object.table().symbols);
        native.chain(
            self.objects
                .iter()
                .flat_map(|object| &object.stored.symbols),
        )
    }

    pub fn modules(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let inputs = self.inputs;
        self.resolved
            .modules
            .iter()
            .map(|module| &inputs.objects[module.object])
    }

    /// Each bitcode definition that prevailed, with its module.
    pub fn prevailing(
        &self,
    ) -> impl Iterator<Item = (&'a str, ObjectId, &'a Resolution)> + use<'a> {
        let inputs = self.inputs;
        self.resolved.modules.iter().flat_map(|module| {
            let symbols = inputs.objects[module.object].table().symbols.iter();
            let resolved = symbols
                .zip(&module.resolutions)
                .filter(|(_, at)| at.prevailing);
            resolved.map(|(symbol, at)| (symbol.name.as_str(), module.object, at))
        })
    }
}
