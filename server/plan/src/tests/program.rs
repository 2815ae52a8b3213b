//! Stands in for the summarizer and the linker: definitions in, summaries and verdicts out.

use ltod_jobs::{
    Global, GlobalKind, Initializer, Linkage, Manner, Resolution, Stage, Summary, Symbol,
    SymbolKind, Traits, Use,
};

use super::{definition::Definition, outcome::Outcome};
use crate::{Linking, Module, NeedsMerging, Plan, Settings, symbol_name};

/// A module, and an index into its globals.
pub type Place = (usize, usize);

#[derive(Clone)]
pub struct Program {
    pub summaries: Vec<Summary>,
    pub settings: Settings,
    /// The symbols that native code uses, and those that it defines.
    visible: Vec<String>,
    native: Vec<String>,
}

/// Each module declares what it uses and does not define.
pub fn program(modules: impl IntoIterator<Item = Vec<Definition>>) -> Program {
    let modules = Vec::from_iter(modules);
    let all = || modules.iter().flatten();
    let visible = all().filter(|it| it.is_visible);
    let is_variable = |name: &str| {
        all().any(|it| it.global.kind == GlobalKind::Variable && it.global.name == name)
    };
    let summary = |(index, module): (usize, &Vec<Definition>)| Summary {
        source_name: format!("{index}.c").into(),
        globals: globals(module, is_variable),
        ..Summary::default()
    };
    Program {
        summaries: modules.iter().enumerate().map(summary).collect(),
        settings: Settings {
            size: Settings::DEFAULT_SIZE,
            strings_are_merged: true,
            for_apple_linker: false,
            stage: Stage::Head,
        },
        visible: visible.map(|it| symbol_name(&it.global.name)).collect(),
        native: Vec::new(),
    }
}

fn globals(module: &[Definition], is_variable: impl Fn(&str) -> bool) -> Vec<Global> {
    let mut globals: Vec<_> = module.iter().map(|it| it.global.clone()).collect();
    let mut escaped = Vec::new();
    for (user, definition) in module.iter().enumerate() {
        for reference in &definition.references {
            let known = globals.iter().position(|it| it.name == reference.name);
            let used = known.unwrap_or_else(|| {
                globals.push(Global {
                    name: reference.name.clone().into(),
                    kind: match is_variable(&reference.name) {
                        true => GlobalKind::Variable,
                        false => GlobalKind::Function,
                    },
                    ..Global::default()
                });
                globals.len() - 1
            });
            escaped.extend((!reference.is_load).then_some(used));
            add_use(&mut globals[user].uses, used as u32, reference.manner);
        }
    }
    for (index, global) in globals.iter_mut().enumerate() {
        let is_only_read = global.kind == GlobalKind::Variable && !escaped.contains(&index);
        global.traits.set(Traits::ONLY_READ, is_only_read);
    }
    globals
}

fn overridden(name: &[u8]) -> (Symbol, Resolution) {
    let symbol = Symbol {
        name: ltod_jobs::symbol_text(name),
        kind: SymbolKind::Defined,
        weak: true,
        hidden: false,
        can_be_hidden: false,
        one_definition_rule: false,
    };
    (symbol, Resolution::default())
}

fn add_use(uses: &mut Vec<Use>, global: u32, manner: Manner) {
    let calls = u32::from(!manner.contains(Manner::ADDRESS));
    match uses.iter_mut().find(|it| it.global == global) {
        Some(known) => (known.manner, known.calls) = (known.manner | manner, known.calls + calls),
        None => uses.push(Use {
            global,
            manner,
            calls,
        }),
    }
}

impl Program {
    pub fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    pub fn for_apple_linker(self) -> Self {
        self.set(|settings| settings.for_apple_linker = true)
    }

    /// A native object defines this IR name, and prevails.
    pub fn overriding(mut self, name: &str) -> Self {
        self.native.push(symbol_name(name.as_bytes()));
        self
    }

    pub fn edit(mut self, module: usize, change: impl FnOnce(&mut Summary)) -> Self {
        change(&mut self.summaries[module]);
        self
    }

    /// Both numbers are indexes of the module's globals.
    pub fn initializing(self, module: usize, function: u32, guard: Option<u32>) -> Self {
        let entry = Initializer {
            is_destructor: false,
            priority: 65535,
            function,
            guard,
        };
        self.edit(module, |summary| summary.initializers.push(entry))
    }

    pub fn global(&self, (module, index): Place) -> &Global {
        &self.summaries[module].globals[index]
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        let modules = self.summaries.iter().enumerate();
        modules.flat_map(|(module, it)| (0..it.globals.len()).map(move |index| (module, index)))
    }

    pub fn is_visible(&self, place: Place) -> bool {
        let global = self.global(place);
        !global.linkage.is_local() && self.visible.contains(&symbol_name(&global.name))
    }

    /// The definition in bitcode that a global stands for: a strong one, or else the first.
    pub fn prevailing(&self, place: Place) -> Option<Place> {
        let global = self.global(place);
        if global.linkage.is_local() {
            return Some(place);
        }
        let defines = |other: &Place| {
            let other = self.global(*other);
            other.traits.contains(Traits::DEFINED)
                && other.name == global.name
                && !other.linkage.is_local()
                && other.linkage != Linkage::AvailableExternally
        };
        let candidates = self.places().filter(defines);
        let best = candidates.min_by_key(|it| self.global(*it).linkage != Linkage::External);
        best.filter(|_| !self.native.contains(&symbol_name(&global.name)))
    }

    fn verdict(&self, place: Place) -> (Symbol, Resolution) {
        let global = self.global(place);
        let symbol = Symbol {
            name: symbol_name(&global.name),
            kind: match global.traits.contains(Traits::DEFINED) {
                true => SymbolKind::Defined,
                false => SymbolKind::Undefined,
            },
            weak: global.linkage != Linkage::External,
            hidden: false,
            can_be_hidden: false,
            one_definition_rule: false,
        };
        let resolution = Resolution {
            prevailing: global.traits.contains(Traits::DEFINED)
                && self.prevailing(place) == Some(place),
            visible_to_native: self.is_visible(place),
            ..Resolution::default()
        };
        (symbol, resolution)
    }

    pub fn with_plan<T>(&self, consume: impl FnOnce(Plan) -> T) -> Result<T, NeedsMerging> {
        let mut verdicts = vec![(Vec::new(), Vec::new()); self.summaries.len()];
        for place in self.places() {
            if !self.global(place).linkage.is_local() {
                verdicts[place.0].extend([self.verdict(place)]);
            }
        }
        for (summary, verdicts) in self.summaries.iter().zip(&mut verdicts) {
            let defined = summary.assembly_symbols.iter().filter(|it| it.1);
            verdicts.extend(defined.map(|(name, _)| overridden(name)));
        }
        let modules = self.summaries.iter().zip(&verdicts).enumerate();
        let modules = modules.map(|(index, (summary, (symbols, resolutions)))| Module {
            file: format!("whole-{index}"),
            slim_file: Some(format!("slim-{index}")),
            summary,
            linking: Linking::Input(symbols, resolutions),
        });
        let modules: Vec<_> = modules.collect();
        Plan::new(&modules, self.settings).map(consume)
    }

    /// All waves, as if no call were inlined.
    pub fn plan(&self) -> Outcome {
        self.with_plan(|plan| Outcome::new(self, plan)).unwrap()
    }
}
