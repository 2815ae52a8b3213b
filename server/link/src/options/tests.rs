use super::*;
use crate::testing::{options, options_with};

#[test]
fn the_last_kind_of_output_wins_and_only_a_program_has_an_entry() {
    assert_eq!(options("-dylib -bundle").kind, Kind::Bundle);
    assert_eq!(
        options("-u _a -u _b -alias _c _d").roots,
        ["_main", "_a", "_b", "_c"]
    );
    assert_eq!(options("-e _start").roots, ["_start"]);
    assert!(options("-dylib").roots.is_empty());
}

#[test]
fn a_list_as_windows_saves_it_exports_the_same() {
    let listed = options_with(
        "-dylib -exported_symbols_list list",
        "\u{feff}_one\r\n\r\n# no\r\n _two_* # too\r\n",
    )
    .unwrap();
    assert_eq!(listed.roots, ["_one"]);
    assert_eq!(
        ["_one", "_two_a", "_three"].map(|it| listed.exports.hides(it)),
        [false, false, true]
    );
    assert!(
        options("-dylib -unexported_symbol _one")
            .exports
            .hides("_one")
    );
    assert!(options("-dylib -no_exported_symbols").exports.hides("_one"));
}

#[test]
fn what_needs_the_whole_program_says_so() {
    for (line, reason) in [
        ("--lto-O1", "--lto-O1"),
        ("-save-temps", "-save-temps"),
        ("-mllvm -inline-threshold=9", "inline-threshold"),
    ] {
        let merging = options(line).lto.merging;
        assert!(
            matches!(&merging, Some(Merging::Because(said)) if said.contains(reason)),
            "{merging:?}"
        );
    }
    assert!(options("--lto-O3").lto.merging.is_none());
    assert!(!options("-save-temps").lto.cacheable() && options("").lto.cacheable());
}

#[test]
fn folding_is_on_until_a_later_flag_says_otherwise() {
    let folding = |line| options(line).lto.folding;
    let lines = [
        "",
        "-no_deduplicate",
        "-no_deduplicate --icf=safe",
        "--icf=none",
    ];
    assert_eq!(
        lines.map(folding),
        [
            Folding::ByDefault,
            Folding::Off,
            Folding::Asked,
            Folding::Off
        ]
    );
}

#[test]
fn a_bad_value_or_a_flag_that_is_not_the_servers_is_named() {
    for (line, named) in [
        ("--lto-O9", "--lto-O9"),
        ("-alias_list aliases", "aliases: expected"),
        ("-Z", "-Z"),
        ("-u", "malformed"),
    ] {
        let error = options_with(line, "_lonely").err().unwrap().to_string();
        assert!(error.contains(named), "{error}");
    }
}
