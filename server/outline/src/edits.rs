//! What the dictionary means for one object.

use ltod_jobs::Facts;
use serde::Serialize;

use crate::text::{Body, Item, Name, Text};

/// With the object and its listing, this is all that the rewritten object depends on.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Edits {
    /// In address order.
    pub(crate) sites: Vec<Site>,
    /// By name.
    pub(crate) hosted: Vec<Hosted>,
}

/// A sequence that becomes one branch.
#[derive(Debug, PartialEq, Serialize)]
pub struct Site {
    pub start: u32,
    pub words: u32,
    pub branch: u32,
    pub target: Name,
}

/// An outlined function that this object defines for all.
#[derive(Debug, PartialEq, Serialize)]
pub struct Hosted {
    pub name: Name,
    pub body: Vec<(u32, Link)>,
    /// It is entered while its caller's frame still stands, and takes that down.
    pub has_frame: bool,
}

/// How an instruction is relocated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Link {
    None,
    /// As that word of the object.
    Like(u32),
    To(Name),
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty() && self.hosted.is_empty()
    }

    pub(crate) fn of(text: &Text, shards: usize) -> Vec<Self> {
        let mut all: Vec<Self> = std::iter::repeat_with(Self::default).take(shards).collect();
        for member in &text.members {
            let items = &text.items[text.bodies[member.body].items.clone()];
            let place = |item: &Item| member.words.start + (item.origin - items[0].origin);
            for (index, item) in items.iter().enumerate() {
                let instruction = text.instruction(item);
                let Some(target) = instruction.outlined_target() else {
                    continue;
                };
                all[member.shard as usize].sites.push(Site {
                    start: place(item),
                    words: items.get(index + 1).map_or(member.words.end, place) - place(item),
                    branch: instruction.word,
                    target,
                });
            }
        }
        let outlined = text.bodies.iter().filter_map(|it| Some((it.name?, it)));
        let outlined: std::collections::BTreeMap<_, _> = outlined.collect();
        for (name, body) in &outlined {
            let items = &text.items[body.items.clone()];
            all[body.shard as usize].hosted.push(Hosted {
                name: *name,
                body: items.iter().map(|item| step(text, item)).collect(),
                has_frame: restores_link(text, body, &|name| outlined[&name]),
            });
        }
        all
    }
}

fn step(text: &Text, item: &Item) -> (u32, Link) {
    let instruction = text.instruction(item);
    let link = match (instruction.outlined_target(), instruction.reference) {
        (Some(name), _) => Link::To(name),
        (None, Some(_)) => Link::Like(item.origin),
        (None, None) => Link::None,
    };
    (instruction.word, link)
}

fn restores_link<'a>(text: &Text, body: &Body, named: &dyn Fn(Name) -> &'a Body) -> bool {
    text.items[body.items.clone()].iter().any(|item| {
        let next = text.instruction(item).outlined_target();
        item.facts.contains(Facts::USES_LINK)
            || next.is_some_and(|next| restores_link(text, named(next), named))
    })
}
