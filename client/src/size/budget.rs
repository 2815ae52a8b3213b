//! Limits on an output's size.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;

use super::{Diff, Sizes};

#[derive(Clone, Debug, PartialEq)]
pub enum Budget {
    Total(u64),
    /// By its path as it was linked, or its file's name.
    Library(String, u64),
    Growth(u64),
    GrowthPercent(f64),
}

impl FromStr for Budget {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (what, limit) = text.rsplit_once('=').unwrap_or(("total", text));
        let bytes = || {
            limit
                .trim()
                .parse()
                .map(|ByteSize(bytes)| bytes)
                .map_err(|_| anyhow!("{limit:?} is not a size, such as 50kB"))
        };
        Ok(
            match (
                what,
                limit
                    .strip_suffix('%')
                    .and_then(|it| it.parse::<f64>().ok()),
            ) {
                ("growth", Some(percent)) if percent.is_finite() => Self::GrowthPercent(percent),
                ("growth", _) => Self::Growth(bytes()?),
                ("total", _) => Self::Total(bytes()?),
                _ => Self::Library(what.into(), bytes()?),
            },
        )
    }
}

impl Budget {
    /// Says how far past it the output is. One that cannot be checked is an error, and never a pass.
    pub fn excess(&self, sizes: &Sizes, diff: impl Fn() -> Result<Diff>) -> Result<Option<String>> {
        let growth = |diff: &Diff| u64::try_from(diff.growth_bytes).unwrap_or(0);
        let (what, bytes, limit) = match self {
            Self::Total(limit) => ("the file is".into(), sizes.total_bytes, *limit),
            Self::Library(name, limit) => {
                let is_meant = |path: &str| path == name || path.ends_with(&format!("/{name}"));
                let meant: Vec<_> = sizes
                    .libraries
                    .iter()
                    .filter(|it| is_meant(&it.name))
                    .collect();
                ensure!(
                    !meant.is_empty(),
                    "a budget names {name}, which has no bytes in {}",
                    sizes.output
                );
                (
                    format!("{name} takes"),
                    meant.iter().map(|it| it.bytes).sum(),
                    *limit,
                )
            }
            Self::Growth(limit) => (
                "it grew by".into(),
                growth(&diff().context("a budget on growth")?),
                *limit,
            ),
            Self::GrowthPercent(percent) => {
                let diff = diff().context("a budget on growth")?;
                (
                    "it grew by".into(),
                    growth(&diff),
                    (diff.before_bytes as f64 * percent / 100.0) as u64,
                )
            }
        };
        Ok((bytes > limit).then(|| format!("{what} {bytes} bytes, and the limit is {limit}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_budget_parses() {
        for (text, budget) in [
            ("5MB", Budget::Total(5_000_000)),
            ("total=1 KiB", Budget::Total(1024)),
            ("a=b/lib.a=7", Budget::Library("a=b/lib.a".into(), 7)),
            ("growth=0", Budget::Growth(0)),
            ("growth=2.5%", Budget::GrowthPercent(2.5)),
        ] {
            assert_eq!(text.parse::<Budget>().unwrap(), budget);
        }
        for text in ["total=5%", "growth=NaN%", "lib.a=", "big"] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
