//! What crosses between Rust and C++. The types mirror those of `ltod_jobs`; the larger ones
//! cross in their encoded form instead.

use crate::sink::Sink;

pub use bridge::*;

#[cxx::bridge(namespace = "ltod::ffi")]
mod bridge {
    struct Options {
        opt_level: u8,
        codegen_level: u8,
        llvm_args: Vec<String>,
        address_significance: bool,
        slp_vectorizer: bool,
        outlining: Outlining,
        remarks: bool,
        remarks_filter: String,
        remarks_with_hotness: bool,
        remarks_hotness_threshold: u64,
    }

    struct Threads {
        count: u32,
        stack_bytes: u32,
    }

    enum Outlining {
        Off,
        Minsize,
        Everything,
    }

    struct Resolution {
        prevailing: bool,
        final_in_image: bool,
        visible_to_native: bool,
        exported: bool,
    }

    struct ModuleInput {
        path: String,
        name: String,
        resolutions: Vec<Resolution>,
    }

    struct OptimizeJob {
        modules: Vec<ModuleInput>,
        options: Options,
        /// 0 for never.
        hand_back_above: u32,
        for_apple_linker: bool,
        inputs_verified: bool,
        real_lines: bool,
        codegen_only: bool,
        save_temps: bool,
    }

    enum Stage {
        Head,
        Tail,
        ThinBackend,
        CodegenOnly,
    }

    enum Severity {
        Error,
        Warning,
        Remark,
    }

    struct Symbol {
        name: Vec<u8>,
        undefined: bool,
        common: bool,
        common_size: u64,
        weak: bool,
        hidden: bool,
        can_be_hidden: bool,
        one_definition_rule: bool,
    }

    struct LinkerOption {
        words: Vec<String>,
    }

    struct Scan {
        producer: String,
        /// Empty where the file could be read.
        failure: String,
        foreign: bool,
        triple: String,
        thin: bool,
        tests_types: bool,
        symbols: Vec<Symbol>,
        linker_options: Vec<LinkerOption>,
        has_categories: bool,
    }

    extern "Rust" {
        type Sink;
        fn summarized(self: &Sink, summary: &[u8], details: &[u8], slim: &[u8]);
        fn thin(self: &Sink, shard: &[u8]);
        fn merged(self: &Sink, module: &[u8]);
        fn object(self: &Sink, contents: &[u8]);
        fn listing(self: &Sink, functions: &[u8]);
        fn temporary(self: &Sink, suffix: String, contents: &[u8]);
        fn diagnostic(self: &Sink, severity: Severity, message: String);
        fn remarks(self: &Sink, yaml: String);
        fn phase(self: &Sink, name: &str, milliseconds: f64);
        fn fingerprint(self: &Sink, symbol: String, hash: u64);
    }

    unsafe extern "C++" {
        include!("bridge.h");

        fn scan(path: &str) -> Scan;
        fn verify(path: &str) -> bool;
        fn has_option(name: &str) -> bool;
        fn summarize(file: &str, threads: Threads, sink: &Sink);
        fn optimize(job: &OptimizeJob, sink: &Sink);
        fn compile(options: &Options, stage: Stage, code: &[u8], sink: &Sink);
    }
}
