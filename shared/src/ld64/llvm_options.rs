//! Which `-mllvm` options may reach LLVM on a server: all but those that open a file, run other
//! code, or keep LLVM from making an object. A test holds this against LLVM's own list.

/// What the options for optimization remarks start with. They never reach LLVM as they are.
pub const REMARKS_PREFIX: &str = "-lto-pass-remarks-";

/// How the names of options with a file for their value end.
const FILE_ENDINGS: &str = "-abilist -assembler -channel-base -dir -directory -dotcfg -file \
    -filename-prefix -import-summary -inline-replay -output -path -path-prefix -plugin \
    -read-summary -workload-def -write-summary";

/// Words for the aids that write graphs and start their viewers.
const GRAPH_WORDS: &str = "dot view viewbfi";

const OTHERS: &str = "amdgpu-module-splitting-print-partition-summaries attributor-dump-dep-graph \
    basic-block-sections chr-function-list chr-module-list exec-on-ir-change filetype h help \
    help-hidden help-list help-list-hidden load pgo-view-counts polly-dump-after polly-dump-before \
    polly-export polly-import polly-show polly-show-only print-all-options print-changed \
    print-options start-after start-before stop-after stop-before use-ctx-profile version";

#[derive(Debug, thiserror::Error)]
#[error("-mllvm {0} is not among the LLVM options that a server accepts")]
pub struct Refusal(pub String);

/// Without its dashes and its value.
pub fn name_of(option: &str) -> &str {
    let bare = option.trim_start_matches('-');
    bare.split_once('=').map_or(bare, |(name, _)| name)
}

/// Checks one option, with its value joined: `-inline-threshold=500`.
pub fn check(option: &str) -> Result<(), Refusal> {
    let name = name_of(option);
    let is_barred = !option.starts_with('-')
        || name.is_empty()
        || is_in(OTHERS, name)
        || name.split('-').any(|word| is_in(GRAPH_WORDS, word))
        || FILE_ENDINGS.split_whitespace().any(|it| name.ends_with(it));
    match is_barred {
        true => Err(Refusal(option.to_owned())),
        false => Ok(()),
    }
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
            "-emit-func-debug-line-table-offsets",
            "-aarch64-load-store-scan-limit=5",
            "-trap-func=die",
            "-time-passes",
        ] {
            assert!(check(option).is_ok(), "{option}");
        }
    }

    #[test]
    fn files_and_code_are_refused() {
        for option in [
            "-load=plugin.so",
            "--load",
            "--",
            "@options",
            "-info-output-file=1",
            "-pgo-test-profile-file=1",
            "-wholeprogramdevirt-write-summary=1",
            "-view-slp-tree",
            "-lto-pass-remarks-output=remarks",
        ] {
            assert!(check(option).unwrap_err().to_string().contains(option));
        }
    }
}
