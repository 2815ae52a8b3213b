//! The reference page for the linker's options, made from the option table.

use ltod_shared::ld64::{self, Fate, OptionSpec};

const INTRODUCTION: &str = "\
# Linker options

`ld64.ltod` takes the command line of Apple's linker, and the `--` options of `ld64.lld`. Each is
honoured, handed to [your own linker](fallback.md), or refused by name. An option that is not listed
here sends the whole link to your own linker.

An argument `@FILE` stands for the words in that file, which may use quotes and backslashes and name
more such files, 16 deep at most. Lists may have any line ending, and those of symbols
any encoding in which ASCII is itself.

`-mllvm` takes the options of LLVM 22, and `-lto-pass-remarks-*`. One that is unknown to it, opens a
file, runs other code or stops short of an object sends the whole link to your own linker.

`ltoctl options > docs/options.md` writes this page from `shared/src/ld64/options.txt`.
";

const SECTIONS: [(Fate, &str); 6] = [
    (Fate::Shim, "Settled by the shim"),
    (Fate::Server, "Handled by the server"),
    (Fate::Emitter, "Honoured by the server's emitter"),
    (
        Fate::LocalFinish,
        "LTO on the server, then your own linker finishes",
    ),
    (Fate::WholeLink, "Your own linker does the whole link"),
    (Fate::Ignored, "Accepted, with no effect"),
];

pub fn reference() -> String {
    let section = |(fate, title)| {
        let options = ld64::options().iter().filter(|option| option.fate == fate);
        let rows: String = options.map(row).collect();
        format!("\n## {title}\n\n| Option | Meaning |\n|---|---|\n{rows}")
    };
    INTRODUCTION.to_owned() + &SECTIONS.map(section).concat()
}

fn row(option: &OptionSpec) -> String {
    let aliases: String = option
        .aliases
        .iter()
        .map(|alias| format!(", `{alias}`"))
        .collect();
    format!("| `{}`{aliases} | {} |\n", option.usage, option.help)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_in_the_manual_is_current() {
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/options.md"));
        assert!(
            page.unwrap() == super::reference(),
            "run `ltoctl options > docs/options.md`"
        );
    }
}
