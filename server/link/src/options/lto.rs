//! The options that bear on optimization and code generation.

use anyhow::Result;
use ltod_jobs::{CodeOptions, Outlining, Remarks, Stage};
use ltod_plan::Settings;
use ltod_proto::{Mode, Tuning};
use ltod_shared::ld64::flag;
use ltod_shared::ld64::llvm_options;

use super::Flags;
use crate::error::{failed, unsupported};

#[derive(Clone, Debug)]
pub enum Merging {
    Asked,
    Because(String),
}

/// Of identical functions whose addresses are not significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    Off,
    ByDefault,
    Asked,
}

#[derive(Debug)]
pub struct LtoOptions {
    pub folding: Folding,
    pub code: CodeOptions,
    pub sharding: Option<Settings>,
    /// Set if the command line alone rules out a planned link.
    pub merging: Option<Merging>,
    pub for_apple_linker: bool,
    pub real_lines: bool,
    pub codegen_only: bool,
    pub save_temps: bool,
    pub skip_verification: bool,
}

impl LtoOptions {
    pub fn parse(flags: &Flags, tuning: Tuning, finish_locally: bool) -> Result<Self> {
        let mut code = code_options(flags)?;
        let prints_remarks = has_llvm_option(&code, "pass-remarks");
        let save_temps = flags.has(flag::SAVE_TEMPS);
        let sharding = Settings {
            size: match tuning.shard_size {
                0 => Settings::DEFAULT_SIZE,
                size => size,
            },
            strings_are_merged: !flags.has(flag::NO_DEDUPLICATE_STRINGS),
            for_apple_linker: finish_locally,
            stage: Stage::Head,
        };
        // The aliases between shards would outlive a relocatable link.
        let exact_flag = [flag::R, flag::FLTO_CODEGEN_ONLY]
            .into_iter()
            .find(|it| flags.has(*it));
        let is_sharded = tuning.mode() != Mode::Exact && exact_flag.is_none();
        let merging = match tuning.mode() {
            Mode::Exact => Some(Merging::Asked),
            Mode::Merged if is_sharded => Some(Merging::Asked),
            _ => (exact_flag.map(|it| it.to_string()))
                .or_else(|| flag_that_needs_merging(&code, save_temps))
                .map(|flag| Merging::Because(format!("the link has {flag}"))),
        };
        let folding = match flags.last_of(&[flag::ICF, flag::NO_DEDUPLICATE]) {
            None if is_sharded && !finish_locally => Folding::ByDefault,
            Some(flag::ICF)
                if flags
                    .last(flag::ICF)
                    .is_some_and(|it| it.starts_with("safe")) =>
            {
                Folding::Asked
            }
            _ => Folding::Off,
        };
        code.address_significance = folding != Folding::Off;
        code.slp_vectorizer = tuning.mode() != Mode::Exact && code.opt_level >= 2;
        if is_sharded && !tuning.shard_minsize && flags.last(flag::ARCH) == Some("arm64") {
            code.outlining = outlining(&code);
        }
        Ok(Self {
            folding,
            sharding: is_sharded.then_some(sharding),
            merging,
            for_apple_linker: finish_locally,
            real_lines: tuning.real_lines || code.remarks.is_some() || prints_remarks || save_temps,
            codegen_only: flags.has(flag::FLTO_CODEGEN_ONLY),
            save_temps,
            skip_verification: flags.has(flag::DISABLE_VERIFY),
            code,
        })
    }

    /// A link that asks to see the work must do it.
    pub fn cacheable(&self) -> bool {
        let reports = ["time-passes", "pass-remarks", "stats"];
        !self.save_temps
            && self.code.remarks.is_none()
            && !reports.iter().any(|name| has_llvm_option(&self.code, name))
    }
}

/// The planner counts on the usual inliner, and has no whole program to save.
fn flag_that_needs_merging(code: &CodeOptions, save_temps: bool) -> Option<String> {
    let steers_inliner =
        |arg: &&String| arg.split('=').next().is_some_and(|it| it.contains("inlin"));
    let inliner = code.llvm_args.iter().find(steers_inliner);
    (save_temps.then(|| "-save-temps".to_owned()))
        .or((code.opt_level < 2).then(|| format!("--lto-O{}", code.opt_level)))
        .or(inliner.map(|arg| format!("-mllvm {arg}")))
}

/// An option that tunes LLVM's outliner asks for that one.
fn outlining(code: &CodeOptions) -> Outlining {
    let options = code.llvm_args.iter().map(|arg| arg.trim_start_matches('-'));
    let mut modes = options.filter_map(|it| it.strip_prefix("enable-machine-outliner"));
    match modes.next_back() {
        _ if code.codegen_level == 0 || has_llvm_option(code, "outliner-") => Outlining::Off,
        None => Outlining::Minsize,
        Some("" | "=" | "=always") => Outlining::Everything,
        Some(_) => Outlining::Off,
    }
}

fn has_llvm_option(code: &CodeOptions, prefix: &str) -> bool {
    let mut names = code.llvm_args.iter().map(|arg| arg.trim_start_matches('-'));
    names.any(|name| name.starts_with(prefix))
}

fn code_options(flags: &Flags) -> Result<CodeOptions> {
    let opt_level = level(flags, flag::LTO_O)?.unwrap_or(2);
    let mut code = CodeOptions {
        opt_level,
        codegen_level: level(flags, flag::LTO_CGO)?.unwrap_or(opt_level.max(2)),
        ..CodeOptions::default()
    };
    let (mut remarks, mut wants_remarks) = (Remarks::default(), false);
    for option in flags.values(flag::MLLVM) {
        let single_dash = option.strip_prefix('-').filter(|o| o.starts_with('-'));
        match (single_dash.unwrap_or(option)).strip_prefix(llvm_options::REMARKS_PREFIX) {
            Some(setting) if setting.starts_with("output=") => wants_remarks = true,
            Some(setting) => set_remarks(&mut remarks, setting)?,
            None => {
                llvm_options::check(option).map_err(|refusal| unsupported(refusal.to_string()))?;
                code.llvm_args.push(option.to_owned());
            }
        }
    }
    code.remarks = wants_remarks.then_some(remarks);
    let cpu = flags.last(flag::MCPU);
    code.llvm_args.extend(cpu.map(|cpu| format!("-mcpu={cpu}")));
    Ok(code)
}

fn set_remarks(remarks: &mut Remarks, setting: &str) -> Result<()> {
    let refusal = || {
        let prefix = llvm_options::REMARKS_PREFIX;
        unsupported(format!("-mllvm {prefix}{setting} is not supported"))
    };
    match setting.split_once('=').unwrap_or((setting, "true")) {
        ("filter", filter) => remarks.filter = filter.to_owned(),
        ("with-hotness", value) => remarks.with_hotness = matches!(value, "true" | "1"),
        ("hotness-threshold", count) => {
            remarks.hotness_threshold = count.parse().map_err(|_| refusal())?;
        }
        ("format", "yaml") => {}
        _ => return Err(refusal()),
    }
    Ok(())
}

fn level(flags: &Flags, name: flag::Name) -> Result<Option<u8>> {
    let parse = |text: &str| {
        let level = text.parse().ok().filter(|level| *level <= 3);
        level.ok_or_else(|| failed(format!("{name}{text}: the level must be 0 to 3")))
    };
    flags.last(name).map(parse).transpose()
}
