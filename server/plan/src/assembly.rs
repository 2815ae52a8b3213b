//! Assembly refers by name, to things that the IR does not show.

use rustc_hash::FxHashMap;

use crate::{
    graph::{Graph, Id, Residence},
    groups::Groups,
    names::without_counters,
};

/// What the assembly of a whole program says of one word.
#[derive(Default)]
struct Word {
    holders: Vec<Id>,
    is_defined: bool,
}

/// Errs towards seeing too much: a needless join costs only parallelism.
#[derive(Default)]
struct Vocabulary<'a>(FxHashMap<&'a [u8], Word>);

/// Keeps each piece of assembly with the locals that it may name, and with all that may name the
/// labels and macros that it defines. Pins those locals' names.
pub fn join(graph: &mut Graph, groups: &mut Groups) {
    let said = Vocabulary::of(graph, groups);
    if said.0.is_empty() {
        return;
    }
    for word in said.0.values().filter(|word| word.is_defined) {
        groups.join_all(word.holders.iter().copied());
    }
    let mut definers = FxHashMap::default();
    for at in 0..graph.live.len() {
        let id = graph.live[at];
        let symbol = &mut graph[id];
        let word = said.find(&symbol.global.name);
        if symbol.linkage.is_local() {
            // A local must neither lose a name that assembly means, nor regain one that means
            // another.
            symbol.is_pinned =
                word.is_some() || said.find(&without_counters(&symbol.global.name)).is_some();
            if let Some(word) = word {
                symbol.residence = Residence::Owned;
                groups.join_all(word.holders.iter().copied().chain([id]));
            }
        } else if let Some(word) = word {
            if !symbol.is_owned() {
                definers.extend(word.is_defined.then(|| (id, word.holders[0])));
            } else if word.holders[0] == groups.module_assembly {
                // It may be aliased or subtracted.
                groups.join(id, groups.module_assembly);
            }
        }
    }
    // The IR declares what assembly defines, which need not be global.
    for &user in graph.live.iter().filter(|_| !definers.is_empty()) {
        for definer in graph.uses(user).filter_map(|edge| definers.get(&edge.to)) {
            groups.keep_near(graph, user, *definer);
        }
    }
}

/// `%=` in C. It starts afresh in each object.
const COUNTER: &[u8] = b"${:uid}";

fn numbers_global_labels(text: &[u8]) -> bool {
    let has = |word: &[u8]| text.windows(word.len()).any(|it| it == word);
    let directives: [&[u8]; 4] = [b".globl", b".global", b".private_extern", b".weak_def"];
    has(COUNTER) && directives.into_iter().any(has)
}

impl<'a> Vocabulary<'a> {
    fn of(graph: &Graph<'a>, groups: &mut Groups) -> Self {
        let mut said = Self::default();
        for module in graph.modules {
            said.read(&module.summary.assembly, groups.module_assembly);
            // Only the assembler knows the names that macros put together.
            for (name, is_defined) in &module.summary.assembly_symbols {
                said.mention(name, groups.module_assembly).is_defined |= is_defined;
            }
        }
        let has_module_assembly = !said.0.is_empty();
        for &id in &graph.live {
            let text = &graph[id].global.assembly;
            if text.is_empty() {
                continue;
            }
            if !graph[id].is_owned() {
                groups.tie(id);
                continue;
            }
            said.read(text, id);
            if numbers_global_labels(text) {
                said.mention(COUNTER, id).is_defined = true;
            }
            // Its directives may set the assembler's state for the inline assembly that follows.
            if has_module_assembly {
                groups.join(id, groups.module_assembly);
            }
        }
        said
    }

    fn read(&mut self, mut text: &'a [u8], holder: Id) {
        let is_in_word =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..);
        let mut previous: &[u8] = b"";
        while let Some(start) = text.iter().position(is_in_word) {
            let length = text[start..].iter().take_while(|it| is_in_word(it)).count();
            let spelling = &text[start..start + length];
            text = &text[start + length..];
            let next = text.iter().find(|byte| !b" \t\"".contains(byte));
            // "1:" and "${:uid}" are local to their statement.
            let is_label = next == Some(&b':') && !matches!(spelling[0], b'0'..=b'9' | b'$');
            let follows_definer = matches!(
                previous,
                b".macro" | b".set" | b".equ" | b".equiv" | b".lcomm"
            );
            self.mention(spelling, holder).is_defined |=
                is_label || next == Some(&b'=') || follows_definer;
            // "$$_table" is an immediate, and "Lloop${:uid}" a label.
            let mut bare = spelling;
            while let [b'$', rest @ ..] | [rest @ .., b'$'] = bare {
                bare = rest;
            }
            self.mention(bare, holder);
            previous = spelling;
        }
    }

    fn mention(&mut self, spelling: &'a [u8], holder: Id) -> &mut Word {
        let word = self.0.entry(spelling).or_default();
        if word.holders.last() != Some(&holder) {
            word.holders.push(holder);
        }
        word
    }

    /// By any way in which assembly could spell a symbol of this IR name.
    fn find(&self, name: &[u8]) -> Option<&Word> {
        if let [1, exact @ ..] = name {
            return self.0.get(exact);
        }
        let prefixes: [&[u8]; 3] = [b"_", b"L_", b"l_"];
        let mut spellings = prefixes.iter().map(|prefix| [prefix, name].concat());
        spellings.find_map(|spelling| self.0.get(&spelling[..]))
    }
}
