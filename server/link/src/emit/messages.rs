//! The emitter's messages, as if it had linked the user's own files.

use std::sync::LazyLock;

use ltod_jobs::SymbolKind;
use regex::{Captures, Regex};

use super::{
    program::Program,
    stage::{Stage, TOKEN},
};
use crate::{
    diagnostics::{Diagnostics, without_aliases},
    read::Object,
};

/// As many as the emitter names for one symbol.
const MOST_REFERRERS: usize = 3;

static MESSAGE_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\S*lld\S*: (?<severity>error|warning): ").unwrap());

static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?<undefined>undefined symbol)(?: for arch \S+)?:|duplicate symbol:|cannot export hidden symbol) (?<symbol>.+)").unwrap()
});

static ENCLOSING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(symbol (.+)\+0x").unwrap());

pub struct Translator<'a> {
    pub program: &'a Program<'a>,
    pub stage: &'a Stage<'a>,
    /// The path at which the emitter writes the binary.
    pub binary: &'a str,
}

impl Translator<'_> {
    /// Puts the user's names for the tokens.
    pub fn text(&self, text: &str) -> String {
        let text = TOKEN.replace_all(text, |token: &Captures| {
            let named = self.stage.find(&token[0]);
            named.map_or(&token[0], |named| &named.shown).to_owned()
        });
        text.into_owned()
    }

    pub fn report(&self, stderr: &str, diagnostics: &mut Diagnostics) {
        let mut lines = stderr.split_inclusive('\n').peekable();
        while let Some(first) = lines.next() {
            let rest = std::iter::from_fn(|| lines.next_if(|line| !MESSAGE_START.is_match(line)));
            let message: String = std::iter::once(first).chain(rest).collect();
            match MESSAGE_START.captures(&message) {
                Some(start) => {
                    let text = self.message(&message[start[0].len()..]);
                    let subject = SUBJECT
                        .captures(&text)
                        .filter(|_| &start["severity"] == "error");
                    diagnostics.has_undefined_symbol |=
                        subject.is_some_and(|it| it.name("undefined").is_some());
                    match &start["severity"] {
                        "error" => diagnostics.error(&text),
                        _ => diagnostics.warning(&text),
                    }
                }
                None => diagnostics.eprint(&self.message(&message)),
            }
        }
    }

    /// A message about a symbol names the bitcode that mentions it, rather than a shard.
    fn message(&self, message: &str) -> String {
        let message = message.replace(self.binary, &self.program.options.output);
        let message = without_aliases(&message);
        let modules = SUBJECT.captures(&message).map_or_else(Vec::new, |subject| {
            let is_undefined = subject.name("undefined").is_some();
            let modules = self.program.modules();
            modules
                .filter(|module| mentions(module, &subject["symbol"], is_undefined))
                .collect()
        });
        let lines = message.split_inclusive('\n').map(|line| {
            let in_shard = self
                .stage
                .find(line)
                .is_some_and(|named| named.owner.is_generated());
            match self.blame(line, &modules).filter(|_| in_shard) {
                Some(names) => TOKEN.replace(line, regex::NoExpand(&names)).into_owned(),
                None => self.text(line),
            }
        });
        lines.collect()
    }

    /// Of `suspects`, the one that defines the function that the line names, or else all.
    fn blame(&self, line: &str, suspects: &[&Object]) -> Option<String> {
        let function = ENCLOSING.captures(line);
        let defines = |module: &&Object| {
            function
                .as_ref()
                .is_some_and(|f| mentions(module, &f[1], false))
        };
        let culprit = match suspects {
            [] => self.program.modules().find(defines),
            _ => suspects.iter().copied().find(defines),
        };
        if let Some(module) = culprit {
            return Some(module.name.clone());
        }
        let names: Vec<_> = suspects
            .iter()
            .take(MOST_REFERRERS)
            .map(|module| &*module.name)
            .collect();
        (!names.is_empty()).then(|| names.join(" or "))
    }
}

fn mentions(module: &Object, name: &str, as_undefined: bool) -> bool {
    let mut symbols = module.table().symbols.iter();
    symbols
        .any(|symbol| symbol.name == name && (symbol.kind == SymbolKind::Undefined) == as_undefined)
}
