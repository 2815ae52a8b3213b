//! One self-contained page on a link: its sizes, their changes, its cache and its time.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use askama::Template;
use serde::Serialize;

use crate::{
    explain::{Bar, Explanation},
    size::{Diff, Sizes, signed},
    statistics::with_commas,
};

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    explanation: &'a Explanation,
    total: String,
    /// Without padding.
    growth: Option<String>,
    changes: Vec<(&'static str, Vec<String>)>,
    bars: Vec<PlacedBar<'a>>,
    lanes: usize,
    end_ms: f64,
    data: Data<'a>,
}

/// What the page's script draws. Rows are tuples, since there may be hundreds of thousands.
#[derive(Serialize)]
struct Data<'a> {
    has_before: bool,
    /// By library, then by object.
    tree: BTreeMap<&'a str, BTreeMap<&'a str, Vec<Leaf<'a>>>>,
    /// A name, its bytes and its bytes before.
    sections: Vec<(&'a str, u64, u64)>,
    /// A name, its fate, its file and the reason.
    fates: Vec<[&'a str; 4]>,
}

/// A symbol's name, its bytes, its bytes before, and whether it went through LTO.
type Leaf<'a> = (&'a str, u64, u64, u8);

struct PlacedBar<'a> {
    bar: &'a Bar,
    /// 0 for a phase.
    lane: usize,
}

pub fn write(
    path: &Path,
    sizes: &Sizes,
    before: Option<&Sizes>,
    explanation: &Explanation,
) -> Result<()> {
    let time = &explanation.time;
    let mut bars: Vec<_> = time
        .phases
        .iter()
        .map(|bar| PlacedBar { bar, lane: 0 })
        .collect();
    bars.extend(in_lanes(&time.shards));
    let page = Page {
        explanation,
        total: with_commas(sizes.total_bytes),
        growth: before.map(|before| signed(Diff::between(before, sizes).growth_bytes)),
        changes: explanation
            .cache
            .changes
            .iter()
            .flat_map(|it| it.by_heading())
            .collect(),
        lanes: bars.iter().map(|it| it.lane + 1).max().unwrap_or(0),
        end_ms: bars
            .iter()
            .map(|it| it.bar.start_ms + it.bar.duration_ms)
            .fold(1.0, f64::max),
        bars,
        data: data(sizes, before, explanation),
    };
    fs::write(path, page.render()?).with_context(|| format!("cannot write {}", path.display()))
}

fn data<'a>(sizes: &'a Sizes, before: Option<&'a Sizes>, explanation: &'a Explanation) -> Data<'a> {
    let (mut symbols, mut sections) = (
        BTreeMap::<_, ([u64; 2], bool)>::new(),
        BTreeMap::<_, [u64; 2]>::new(),
    );
    for (side, sizes) in [sizes].into_iter().chain(before).enumerate() {
        for it in &sizes.symbols {
            let key = (&*it.library, &*it.object, it.lasting_name());
            symbols.entry(key).or_insert(([0; 2], it.lto)).0[side] += it.bytes;
            sections.entry(&*it.section).or_default()[side] += it.bytes;
        }
    }
    let mut tree = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for ((library, object, name), ([now, then], lto)) in symbols {
        tree.entry(library)
            .or_default()
            .entry(object)
            .or_default()
            .push((name, now, then, lto.into()));
    }
    let fates = explanation.symbols.by_fate().into_iter();
    let fates = fates.flat_map(|(fate, list)| {
        list.iter()
            .map(move |it| [&*it.source_name, fate, &it.defined_in, &it.reason])
    });
    Data {
        has_before: before.is_some(),
        tree,
        sections: sections
            .into_iter()
            .map(|(name, [now, then])| (name, now, then))
            .collect(),
        fates: fates.collect(),
    }
}

/// Gives each bar the first lane, from 1, that is free when it starts.
fn in_lanes(bars: &[Bar]) -> Vec<PlacedBar<'_>> {
    let mut bars: Vec<_> = bars.iter().map(|bar| PlacedBar { bar, lane: 0 }).collect();
    bars.sort_by(|a, b| a.bar.start_ms.total_cmp(&b.bar.start_ms));
    let mut ends = Vec::new();
    for PlacedBar { bar, lane } in &mut bars {
        let free = ends
            .iter()
            .position(|end| *end <= bar.start_ms)
            .unwrap_or(ends.len());
        ends.resize(ends.len().max(free + 1), 0.0);
        ends[free] = bar.start_ms + bar.duration_ms;
        *lane = free + 1;
    }
    bars
}
