//! A shard's key is made from its modules' details and summaries. Those must hold all that the
//! assembler copies, or two shards share a key, and nothing that it drops, or hits are lost.

use std::collections::HashMap;
use std::fs::File;
use std::process::Stdio;

use bytes::Bytes;
use ltod_jobs::{MODULE_FOLDER, Reply, Request, frame};
use ltod_tests::{Project, Run, toolchain};
use rayon::prelude::*;
use regex::{Captures, Regex};

const TEMPLATE: &str = include_str!("details.ll");

/// What becomes of the part of a module that a variant changes.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Copied,
    Planned,
    Dropped,
}

struct Variant {
    name: String,
    fate: Fate,
    text: String,
}

#[derive(PartialEq)]
struct Summarized {
    summary: Bytes,
    details: Bytes,
}

/// The plain module, then each variant of it.
fn variants() -> Vec<Variant> {
    let choices = Regex::new("([«⟦⟨])(.*?)[»⟧⟩]").unwrap();
    let (comment, template) = TEMPLATE.split_at(TEMPLATE.find("source_filename").unwrap());
    let choosing = |at: Option<usize>, other: &str| {
        let chosen = |choice: &Captures| match Some(choice.get_match().start()) == at {
            true => other.to_owned(),
            false => choice[2].split('|').next().unwrap().to_owned(),
        };
        choices.replace_all(template, chosen).into_owned()
    };
    let mut all = vec![Variant {
        name: "the plain module".to_owned(),
        fate: Fate::Copied,
        text: choosing(None, ""),
    }];
    for choice in choices.captures_iter(template) {
        let at = choice.get_match().start();
        let line = TEMPLATE[..comment.len() + at].split('\n').count();
        let fate = match &choice[1] {
            "«" => Fate::Copied,
            "⟦" => Fate::Planned,
            _ => Fate::Dropped,
        };
        all.extend(choice[2].split('|').skip(1).map(|other| Variant {
            name: format!("`{other}` of `{}` in line {line}", &choice[2]),
            fate,
            text: choosing(Some(at), other),
        }));
    }
    all
}

/// Writes a variant's bitcode under its number, and returns that bitcode.
fn assemble(project: &Project, number: usize, variant: &Variant) -> Vec<u8> {
    let file = format!("{MODULE_FOLDER}/{number}");
    let source = format!("{file}.ll");
    project.write(&source, &variant.text);
    let mut opt = project.llvm("opt");
    opt.args(["-disable-verify", "-disable-upgrade-debug-info"]);
    opt.args([&source, "-o", &file]).succeeds();
    project.read(file)
}

/// What one worker makes of these variants, in this order.
fn summarize(project: &Project, numbers: impl Iterator<Item = usize>) -> Vec<Summarized> {
    let mut frames = Vec::new();
    for number in numbers {
        frame::write(&mut frames, &Request::Summarize(number.to_string())).unwrap();
    }
    project.write("requests", frames);
    let mut worker = project.command(toolchain::binary("ltod"));
    worker.arg("worker").stderr(Stdio::inherit());
    worker.stdin(File::open(project.path("requests")).unwrap());
    let ran = worker.output().unwrap();
    let mut replies = &ran.stdout[..];
    let replies = std::iter::from_fn(|| frame::read(&mut replies).unwrap());
    let summarized = replies.map(|reply| match reply {
        Reply::Summarized {
            summary, details, ..
        } => Summarized { summary, details },
        other => panic!("{other:?}"),
    });
    let all: Vec<_> = summarized.collect();
    assert!(ran.status.success(), "{} after {}", ran.status, all.len());
    all
}

#[test]
fn details_and_summaries_hold_all_that_shards_get_and_no_more() {
    let (project, variants) = (Project::new(), variants());
    assert!(variants.len() > 350);
    let bitcode: Vec<_> = (variants.par_iter().enumerate())
        .map(|(number, variant)| assemble(&project, number, variant))
        .collect();
    let found = summarize(&project, 0..variants.len());
    assert_eq!(found.len(), variants.len());

    let plain = &found[0];
    let (mut by_bitcode, mut by_details) = (HashMap::new(), HashMap::new());
    let mut by_summary = HashMap::from([(&plain.summary, &variants[0].name)]);
    let mut faults = Vec::new();
    for ((Variant { name, fate, .. }, bitcode), found) in variants.iter().zip(&bitcode).zip(&found)
    {
        if let Some(twin) = by_bitcode.insert(bitcode, name) {
            faults.push(format!(
                "{name} tests nothing: it has the bitcode of {twin}"
            ));
        }
        // Most of a summary never reaches a key, so it cannot make up for a gap in the details.
        let twin = match fate {
            Fate::Copied => by_details.insert(&found.details, name),
            Fate::Planned => by_summary.insert(&found.summary, name),
            Fate::Dropped => None,
        };
        faults.extend(twin.map(|twin| format!("{name} cannot be told from {twin}")));
        if *fate != Fate::Copied && found.details != plain.details {
            faults.push(format!("{name} changes the details"));
        }
        if *fate == Fate::Dropped && found.summary != plain.summary {
            faults.push(format!("{name} changes the summary"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");

    let backwards = summarize(&project, (0..variants.len()).rev());
    assert!(
        backwards.iter().rev().eq(&found),
        "a result depends on the worker's addresses or its earlier jobs"
    );
}
