//! Which `-mllvm` options may reach LLVM on a server: those that tune, and none that opens a file
//! or loads code.

/// What the options for optimization remarks start with. They never reach LLVM as they are.
pub const REMARKS_PREFIX: &str = "-lto-pass-remarks-";

/// Families of options that take a number, a truth value or nothing.
const FAMILIES: &str = "aarch64 aggressive align arm64 attributor basic-aa branch \
    callsite capture-tracking codegen-prepare cold combiner consthoist constraint dse disable \
    early enable extra-vectorizer fast-isel force funcspec global-isel global-merge globalopt gvn \
    hoist hot hotcoldsplit icp import indvars inline inlinecold inlinedefault inlinehint \
    instcombine interleave ir-outlin jump licm locally-hot loop lsr machine max memdep memssa \
    mergefunc min misched no-discriminators outliner partial-inlin pgo pgso phi-node pragma-unroll \
    profile-summary regalloc rotation runtime scalar-evolution scev sched simplifycfg sink slp \
    small-loop speculate sroa stack switch tail two-entry unroll unswitch vectoriz verify \
    whole-program-visibility wholeprogramdevirt x86";

/// Options outside the families, or whose value is a word.
const NAMED: &str = "aarch64-neon-syntax accel-tables dwarf-linkage-names emulated-tls \
    enable-machine-outliner fp-contract generate-arange-section inliner-function-import-stats \
    pass-remarks pass-remarks-analysis pass-remarks-missed prefer-predicate-over-epilogue \
    regalloc scalable-vectorization split-machine-functions stats time-passes \
    time-passes-per-run x86-align-branch x86-asm-syntax";

/// Parts of names which, in any family, mean a file, a model or a debugging aid.
const BARRED_WORDS: &str = "advisor base channel dir dot dump export file filename folder load log \
    model output path plugin prefix read replay view write";

#[derive(Debug, thiserror::Error)]
#[error("-mllvm {0} is not among the LLVM options that a server accepts")]
pub struct Refusal(pub String);

/// Checks one option, with its value joined: `-inline-threshold=500`.
pub fn check(option: &str) -> Result<(), Refusal> {
    let refusal = || Refusal(option.to_owned());
    let bare = option.strip_prefix('-').ok_or_else(refusal)?;
    let bare = bare.strip_prefix('-').unwrap_or(bare);
    let (name, value) = bare.split_once('=').unwrap_or((bare, "true"));
    let allowed = is_in(NAMED, name) || (is_tuning(name) && is_number_or_truth(value));
    allowed.then_some(()).ok_or_else(refusal)
}

fn is_tuning(name: &str) -> bool {
    let mut families = FAMILIES.split_whitespace();
    families.any(|family| name.starts_with(family))
        && !name.split('-').any(|word| is_in(BARRED_WORDS, word))
}

fn is_number_or_truth(value: &str) -> bool {
    value.parse::<f64>().is_ok() || is_in("true false True False TRUE FALSE", value)
}

fn is_in(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn tuning_options_pass() {
        for option in [
            "-enable-linkonceodr-outlining",
            "-enable-machine-outliner=never",
            "--inline-threshold=500",
            "-machine-outliner-reruns=5",
            "-time-passes",
        ] {
            assert!(check(option).is_ok(), "{option}");
        }
    }

    #[test]
    fn files_and_code_are_refused() {
        for option in [
            "-load=plugin.so",
            "@options",
            "-info-output-file=1",
            "-pgo-test-profile-file=1",
            "-wholeprogramdevirt-write-summary=1",
            "-inline-threshold=/a/path",
            "-lto-pass-remarks-output=remarks",
        ] {
            assert!(check(option).unwrap_err().to_string().contains(option));
        }
    }
}
