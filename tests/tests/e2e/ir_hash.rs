//! The IR hash, by which a unit is recognized without being written, against the real bitcode.

use std::collections::HashMap;
use std::fs::File;
use std::process::Stdio;

use ltod_jobs::{CodeOptions, ModuleInput, OptimizeJob, Reply, Request, Resolution, frame};
use ltod_shared::Digest;
use ltod_tests::{Project, Run, toolchain};
use rayon::prelude::*;
use regex::{Captures, Regex};

const TEMPLATE: &str = include_str!("ir_hash.ll");

/// The plain module, then each variant of it, with their descriptions.
fn variants() -> Vec<(String, String)> {
    let choices = Regex::new("«(.*?)»").unwrap();
    let (comment, template) = TEMPLATE.split_at(TEMPLATE.find("target ").unwrap());
    let choosing = |at: Option<usize>, other: &str| {
        let chosen = |choice: &Captures| match Some(choice.get_match().start()) == at {
            true => other.to_owned(),
            false => choice[1].split('|').next().unwrap().to_owned(),
        };
        choices.replace_all(template, chosen).into_owned()
    };
    let mut all = vec![("the plain module".to_owned(), choosing(None, ""))];
    for choice in choices.captures_iter(template) {
        let at = choice.get_match().start();
        let line = TEMPLATE[..comment.len() + at].split('\n').count();
        for other in choice[1].split('|').skip(1) {
            all.push((
                format!("`{other}` in line {line}"),
                choosing(Some(at), other),
            ));
        }
    }
    all
}

/// What a worker replies to `requests`, when every unit's bitcode is wanted.
fn replies(project: &Project, requests: &[Request], units: usize) -> Vec<Reply> {
    let mut frames = Vec::new();
    for request in requests {
        frame::write(&mut frames, request).unwrap();
    }
    (0..units).for_each(|_| frame::write(&mut frames, &true).unwrap());
    project.write("requests", frames);
    let mut worker = project.command(toolchain::binary("ltod"));
    let worker = worker.arg("worker").stderr(Stdio::inherit());
    let ran = worker
        .stdin(File::open(project.path("requests")).unwrap())
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", ran.status);
    let mut replies = &ran.stdout[..];
    std::iter::from_fn(|| frame::read(&mut replies).unwrap()).collect()
}

/// The IR hash and the bitcode's digest of each ThinLTO module, on which no pass runs.
fn hashes(project: &Project, files: &[String]) -> Vec<([u8; 32], Digest)> {
    let scans: Vec<_> = files
        .iter()
        .map(|file| Request::Scan(file.into()))
        .collect();
    let module = |(file, scan): (&String, Reply)| match scan {
        Reply::Scanned(found) => ModuleInput {
            path: file.into(),
            name: file.clone(),
            resolutions: vec![Resolution::default(); found.symbols.len()],
            is_new: true,
        },
        other => panic!("{file}: {other:?}"),
    };
    let job = OptimizeJob {
        modules: files
            .iter()
            .zip(replies(project, &scans, 0))
            .map(module)
            .collect(),
        options: CodeOptions::default(),
        sharding: None,
        inputs_verified: true,
        real_lines: true,
        codegen_only: true,
        save_temps: false,
    };
    let replies = replies(project, &[Request::Optimize(job)], files.len());
    let units = replies.windows(2).filter_map(|pair| match pair {
        [Reply::Unit(unit), Reply::Bitcode(bitcode)] => {
            Some((unit.position, unit.ir_hash, Digest::of(bitcode)))
        }
        _ => None,
    });
    let mut units: Vec<_> = units.collect();
    assert_eq!(units.len(), files.len(), "{:?}", replies.last());
    units.sort();
    units
        .into_iter()
        .map(|(_, hash, bitcode)| (hash, bitcode))
        .collect()
}

#[test]
fn whatever_changes_the_bitcode_changes_the_hash() {
    let (project, variants) = (Project::new(), variants());
    let assemble = |(number, (_, text)): (usize, &(String, String))| {
        let (source, file) = (format!("{number}.ll"), format!("{number}.bc"));
        project.write(&source, text);
        let mut opt = project.llvm("opt");
        opt.args([
            "-disable-verify",
            "-disable-upgrade-debug-info",
            "-module-summary",
        ]);
        opt.args([&source, "-o", &file]).succeeds();
        file
    };
    let mut files: Vec<_> = variants.par_iter().enumerate().map(assemble).collect();
    files.push(assemble((files.len(), &variants[0])));
    let found = hashes(&project, &files);
    assert!(found.len() > 300);
    assert_eq!(found.first(), found.last(), "only the text may count");

    let (mut by_hash, mut by_bitcode, mut faults) = (HashMap::new(), HashMap::new(), Vec::new());
    for ((name, _), (hash, bitcode)) in variants.iter().zip(&found) {
        if let Some(twin) = by_bitcode.insert(bitcode, name) {
            faults.push(format!(
                "{name} tests nothing: it has the bitcode of {twin}"
            ));
        } else if let Some(twin) = by_hash.insert(hash, name) {
            faults.push(format!("{name} has the hash of {twin}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(
        hashes(&project, &files) == found,
        "a hash differs from run to run"
    );
}
