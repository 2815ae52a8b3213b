//! What crosses between Rust and C++. The types mirror those of `ltod_jobs`.

use crate::sink::Sink;

pub use bridge::*;

#[cxx::bridge(namespace = "ltod::ffi")]
mod bridge {
    struct Options {
        opt_level: u8,
        codegen_level: u8,
        llvm_args: Vec<String>,
        address_significance: bool,
        remarks: bool,
        remarks_filter: String,
        remarks_with_hotness: bool,
        remarks_hotness_threshold: u64,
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
        is_new: bool,
    }

    struct OptimizeJob {
        modules: Vec<ModuleInput>,
        options: Options,
        /// 0 for monolithic LTO.
        shard_size: u32,
        split_minsize: bool,
        strings_are_merged: bool,
        for_apple_linker: bool,
        inputs_verified: bool,
        real_lines: bool,
        codegen_only: bool,
        save_temps: bool,
    }

    enum Stage {
        Tail,
        ThinBackend,
        CodegenOnly,
    }

    enum Severity {
        Error,
        Warning,
        Remark,
    }

    struct Text {
        bytes: Vec<u8>,
    }

    struct SourceFile {
        name: Text,
        directory: Text,
        /// Empty where there is none.
        md5: Vec<u8>,
    }

    struct UnitFunction {
        symbol: String,
        /// Negative where it is not known.
        module: i64,
    }

    struct Unit {
        position: u32,
        name: String,
        stage: Stage,
        ir_hash: [u8; 32],
        cost: u64,
        lines: Vec<u32>,
        strings: Vec<Text>,
        files: Vec<SourceFile>,
        functions: Vec<UnitFunction>,
    }

    struct Symbol {
        name: String,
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
        symbols: Vec<Symbol>,
        linker_options: Vec<LinkerOption>,
        has_categories: bool,
    }

    extern "Rust" {
        type Sink;
        fn offer(self: &Sink, unit: Unit) -> bool;
        fn bitcode(self: &Sink, contents: &[u8]);
        fn object(self: &Sink, contents: &[u8]);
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
        fn optimize(job: &OptimizeJob, sink: &Sink);
        fn compile(options: &Options, stage: Stage, bitcode: &[u8], sink: &Sink);
    }
}
