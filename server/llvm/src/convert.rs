//! Between the jobs' types and their mirrors in the bridge.

use ltod_jobs as jobs;

use crate::ffi;

pub fn options(options: jobs::CodeOptions) -> ffi::Options {
    let wanted = options.remarks.is_some();
    let remarks = options.remarks.unwrap_or_default();
    ffi::Options {
        opt_level: options.opt_level,
        codegen_level: options.codegen_level,
        llvm_args: options.llvm_args,
        address_significance: options.address_significance,
        slp_vectorizer: options.slp_vectorizer,
        outlining: match options.outlining {
            jobs::Outlining::Off => ffi::Outlining::Off,
            jobs::Outlining::Minsize => ffi::Outlining::Minsize,
            jobs::Outlining::Everything => ffi::Outlining::Everything,
        },
        remarks: wanted,
        remarks_filter: remarks.filter,
        remarks_with_hotness: remarks.with_hotness,
        remarks_hotness_threshold: remarks.hotness_threshold,
    }
}

pub fn optimize_job(job: jobs::OptimizeJob) -> ffi::OptimizeJob {
    ffi::OptimizeJob {
        modules: job.modules.into_iter().map(module_input).collect(),
        options: options(job.options),
        hand_back_above: job.hand_back_above.map_or(0, |size| size.max(1)),
        for_apple_linker: job.for_apple_linker,
        inputs_verified: job.inputs_verified,
        real_lines: job.real_lines,
        codegen_only: job.codegen_only,
        save_temps: job.save_temps,
    }
}

fn module_input(module: jobs::ModuleInput) -> ffi::ModuleInput {
    let resolution = |verdict: jobs::Resolution| ffi::Resolution {
        prevailing: verdict.prevailing,
        final_in_image: verdict.final_in_image,
        visible_to_native: verdict.visible_to_native,
        exported: verdict.exported,
    };
    ffi::ModuleInput {
        path: module.path.display().to_string(),
        name: module.name,
        resolutions: module.resolutions.into_iter().map(resolution).collect(),
    }
}

pub fn stage(stage: jobs::Stage) -> ffi::Stage {
    match stage {
        jobs::Stage::Head => ffi::Stage::Head,
        jobs::Stage::Tail => ffi::Stage::Tail,
        jobs::Stage::ThinBackend => ffi::Stage::ThinBackend,
        jobs::Stage::CodegenOnly => ffi::Stage::CodegenOnly,
    }
}

pub fn severity(severity: ffi::Severity) -> jobs::Severity {
    match severity {
        ffi::Severity::Warning => jobs::Severity::Warning,
        ffi::Severity::Remark => jobs::Severity::Remark,
        _ => jobs::Severity::Error,
    }
}

pub fn scan(scan: ffi::Scan) -> jobs::Reply {
    if !scan.failure.is_empty() {
        return jobs::Reply::Unreadable {
            producer: scan.producer,
            reason: scan.failure,
            foreign: scan.foreign,
        };
    }
    let linker_options = scan.linker_options.into_iter();
    jobs::Reply::Scanned(jobs::ModuleSymbols {
        triple: scan.triple,
        thin: scan.thin,
        tests_types: scan.tests_types,
        symbols: scan.symbols.into_iter().map(symbol).collect(),
        linker_options: linker_options.map(|option| option.words).collect(),
        has_categories: scan.has_categories,
    })
}

fn symbol(symbol: ffi::Symbol) -> jobs::Symbol {
    let size = symbol.common_size;
    jobs::Symbol {
        name: jobs::symbol_text(&symbol.name),
        kind: match (symbol.undefined, symbol.common) {
            (true, _) => jobs::SymbolKind::Undefined,
            (false, true) => jobs::SymbolKind::Common { size },
            (false, false) => jobs::SymbolKind::Defined,
        },
        weak: symbol.weak,
        hidden: symbol.hidden,
        can_be_hidden: symbol.can_be_hidden,
        one_definition_rule: symbol.one_definition_rule,
    }
}
