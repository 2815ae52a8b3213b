//! The link times as a bar chart.

use crate::results::Results;
use crate::table::seconds;
use crate::{Section, inputs};

pub const LINKERS: [&str; 4] = ["ltod", "ld64.lld", "Apple's ld64", "ld64.lld, ThinLTO"];
const COLOURS: [&str; 4] = ["#0969da", "#57606a", "#8c959f", "#d4a72c"];

const WIDTH: usize = 760;
const BARS_LEFT: usize = 190;
const LONGEST_BAR: f64 = 500.0;
const BAR_HEIGHT: usize = 15;

/// One kind of link of one program, with each of [`LINKERS`].
pub struct Case {
    pub title: String,
    pub seconds: [Option<f64>; 4],
    pub samples: usize,
}

pub fn cases(results: &Results) -> Vec<Case> {
    let mut cases = Vec::new();
    for &program in inputs::programs(Section::Cold) {
        for (kind, label) in [
            ("cold", "cold"),
            ("edit", "one edit"),
            ("unchanged", "unchanged"),
        ] {
            let names = [kind, "lld", "ld64", &format!("thin/{kind}")]
                .map(|name| format!("{name}/seconds"));
            cases.push(Case {
                title: format!("{program}, {label}"),
                samples: results.samples(program, &names[0]).len(),
                seconds: names.map(|name| results.median(program, &name)),
            });
        }
    }
    cases.retain(|case| case.samples > 0);
    cases
}

pub fn svg(results: &Results) -> String {
    let cases = cases(results);
    let times = cases.iter().flat_map(|case| case.seconds).flatten();
    let scale = LONGEST_BAR / times.fold(0.0, f64::max);
    let mut body = text(12, 12, "Link time; shorter is better");
    for (index, (linker, colour)) in LINKERS.iter().zip(COLOURS).enumerate() {
        body += &bar(BARS_LEFT + 125 * index, 12, 12.0, colour, linker);
    }
    let mut y = 44;
    for case in &cases {
        body += &text(12, y, &case.title);
        for (time, colour) in case.seconds.iter().zip(COLOURS) {
            if let Some(time) = *time {
                body += &bar(
                    BARS_LEFT,
                    y,
                    (time * scale).max(1.0),
                    colour,
                    &seconds(time),
                );
                y += BAR_HEIGHT;
            }
        }
        y += BAR_HEIGHT;
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{y}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn bar(x: usize, y: usize, length: f64, colour: &str, label: &str) -> String {
    let height = BAR_HEIGHT - 2;
    let label = text(x + length as usize + 5, y, label);
    format!(
        "<rect x=\"{x}\" y=\"{y}\" width=\"{length:.1}\" height=\"{height}\" fill=\"{colour}\"/>{label}"
    )
}

fn text(x: usize, top: usize, text: &str) -> String {
    format!("<text x=\"{x}\" y=\"{}\">{text}</text>\n", top + 11)
}
