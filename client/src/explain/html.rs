//! An explanation as one self-contained page. It has no script, and every name in it is escaped.

use std::fmt::{Display, Formatter, Result};

use html_escape::encode_quoted_attribute as escape;

use super::{
    explanation::{Bar, Explanation},
    treemap::{Tile, tiles},
};

/// The treemap's shape, as in the style sheet.
const TREEMAP: Tile = Tile {
    x: 0.0,
    y: 0.0,
    width: 500.0,
    height: 200.0,
};
const LANE_PIXELS: usize = 22;

pub struct Page<'a>(pub &'a Explanation);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let (output, style) = (escape(&self.0.output), include_str!("page.css"));
        writeln!(
            f,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta name=viewport content='width=device-width'>\n\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>ltod: {output}</title>\n<style>{style}</style>\n<h1>{output}</h1>"
        )?;
        self.coverage(f)?;
        self.cache(f)?;
        self.timeline(f)?;
        self.symbols(f)
    }
}

impl Page<'_> {
    fn coverage(&self, f: &mut Formatter) -> Result {
        let coverage = &self.0.coverage;
        writeln!(
            f,
            "<h2>Coverage</h2>\n<p>{:.0}% of the code went through LTO. Each tile is an object's \
             code: <span class='key lto'>LTO</span> <span class='key native'>native</span>",
            coverage.percent()
        )?;
        self.treemap(f)?;
        writeln!(
            f,
            "<table><tr><th>Library<th class=number>Native bytes<th class=number>LTO bytes<th>To bring it in"
        )?;
        for library in &coverage.libraries {
            let (name, native, lto) = (
                escape(&library.name),
                library.native_bytes,
                library.lto_bytes,
            );
            let advice = library.advice.unwrap_or_default();
            writeln!(
                f,
                "<tr><td>{name}<td class=number>{native}<td class=number>{lto}<td>{advice}"
            )?;
        }
        writeln!(f, "</table>")?;
        let mut savings = self.0.savings.sentences.iter();
        savings.try_for_each(|sentence| writeln!(f, "<p>{sentence}"))
    }

    fn treemap(&self, f: &mut Formatter) -> Result {
        let libraries = &self.0.coverage.libraries;
        let weights: Vec<_> = libraries
            .iter()
            .map(|it| it.lto_bytes + it.native_bytes)
            .collect();
        writeln!(f, "<div class='chart treemap'>")?;
        for (library, area) in libraries.iter().zip(tiles(&weights, TREEMAP)) {
            let weights: Vec<_> = library.objects.iter().map(|object| object.bytes).collect();
            for (object, tile) in library.objects.iter().zip(tiles(&weights, area)) {
                let class = if object.lto { "lto" } else { "native" };
                let title = format!("{}: {} bytes", object.name, object.bytes);
                let label = object.name.trim_end_matches(')').rsplit(['/', '(']).next();
                write_box(f, class, (tile, TREEMAP), label.unwrap_or_default(), &title)?;
            }
            write_box(f, "library", (area, TREEMAP), "", "")?;
        }
        writeln!(f, "</div>")
    }

    fn cache(&self, f: &mut Formatter) -> Result {
        let cache = &self.0.cache;
        writeln!(f, "<h2>Cache</h2>\n<p>{}", cache.verdict())?;
        for (heading, items) in cache.changes.iter().flat_map(|changes| changes.causes()) {
            writeln!(f, "<h3>{heading}</h3><ul>")?;
            items
                .iter()
                .try_for_each(|item| writeln!(f, "<li>{}", escape(item)))?;
            writeln!(f, "</ul>")?;
        }
        Ok(())
    }

    /// The server's phases in the top lane, and below them the shards that it compiled.
    fn timeline(&self, f: &mut Formatter) -> Result {
        let time = &self.0.time;
        let phases = time.longest_first().into_iter();
        let phases: Vec<_> = phases
            .map(|(name, took)| format!("{} {took:.0}&nbsp;ms", escape(name)))
            .collect();
        writeln!(f, "<h2>Time</h2>\n<p>{}", phases.join(", "))?;
        let phases = time.phases.iter().map(|bar| (bar, 0));
        let bars: Vec<_> = phases.chain(in_lanes(&time.shards)).collect();
        let Some(lanes) = bars.iter().map(|(_, lane)| lane + 1).max() else {
            return Ok(());
        };
        let end = bars
            .iter()
            .map(|(bar, _)| bar.start_ms + bar.duration_ms)
            .fold(1.0, f64::max);
        let whole = Tile {
            x: 0.0,
            y: 0.0,
            width: end,
            height: lanes as f64,
        };
        writeln!(
            f,
            "<p>On the server: <span class='key phase'>phases</span> <span class='key shard'>compiled shards</span>"
        )?;
        writeln!(
            f,
            "<div class='chart timeline' style='height:{}px'>",
            lanes * LANE_PIXELS
        )?;
        for (bar, lane) in bars {
            let tile = Tile {
                x: bar.start_ms,
                y: lane as f64,
                width: bar.duration_ms,
                height: 1.0,
            };
            let (class, label) = if lane == 0 {
                ("phase", &*bar.name)
            } else {
                ("shard", "")
            };
            let title = format!("{}: {:.1} ms", bar.name, bar.duration_ms);
            write_box(f, class, (tile, whole), label, &title)?;
        }
        writeln!(
            f,
            "</div><div class=axis><span>0</span><span>{end:.0} ms</span></div>"
        )
    }

    fn symbols(&self, f: &mut Formatter) -> Result {
        writeln!(f, "<h2>Symbols</h2>")?;
        for (fate, symbols) in self.0.symbols.by_fate() {
            writeln!(f, "<details><summary>{} {fate}</summary>", symbols.len())?;
            writeln!(f, "<table><tr><th>Symbol<th>Defined in<th>Why")?;
            for symbol in symbols {
                let [name, file, why] =
                    [&symbol.name, &symbol.defined_in, &symbol.reason].map(escape);
                writeln!(f, "<tr><td>{name}<td>{file}<td>{why}")?;
            }
            writeln!(f, "</table></details>")?;
        }
        Ok(())
    }
}

/// Gives each bar the first lane, from 1, that is free when it starts.
fn in_lanes(bars: &[Bar]) -> Vec<(&Bar, usize)> {
    let mut bars: Vec<_> = bars.iter().map(|bar| (bar, 0)).collect();
    bars.sort_by(|a, b| a.0.start_ms.total_cmp(&b.0.start_ms));
    let mut ends = Vec::new();
    for (bar, lane) in &mut bars {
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

/// A box within a chart. One that is too narrow to read has only its tooltip.
fn write_box(
    f: &mut Formatter,
    class: &str,
    (tile, chart): (Tile, Tile),
    label: &str,
    title: &str,
) -> Result {
    let [left, width] = [tile.x, tile.width].map(|length| 100.0 * length / chart.width);
    let [top, height] = [tile.y, tile.height].map(|length| 100.0 * length / chart.height);
    let label = if width < 4.0 || height < 4.0 {
        ""
    } else {
        label
    };
    writeln!(
        f,
        "<div class='box {class}' style='left:{left:.3}%;top:{top:.3}%;width:{width:.3}%;height:{height:.3}%' title='{}'>{}</div>",
        escape(title),
        escape(label)
    )
}
