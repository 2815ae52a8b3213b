use super::*;
use crate::testing::{inputs, options};

fn resolved(flags: &str, files: &[&str], generated: &[&str]) -> (Inputs, Resolved) {
    let (inputs, generated) = (inputs(files), generated.iter().map(|it| it.to_string()));
    let resolved = resolve(&inputs, &options(flags), &generated.collect());
    (inputs, resolved)
}

fn loaded(flags: &str, files: &[&str], generated: &[&str]) -> Vec<String> {
    let (inputs, resolved) = resolved(flags, files, generated);
    let describe = |it: &Loaded| {
        format!(
            "{} {}",
            inputs.objects[it.object].name,
            it.reason.as_deref().unwrap_or("-")
        )
    };
    let mut loaded: Vec<_> = resolved.loaded.iter().map(describe).collect();
    loaded.sort();
    loaded
}

/// As `-save-temps` marks it: p if it prevails, l if it is final, x if LTO must keep it.
fn marks(flags: &str, files: &[&str], file_and_symbol: &str) -> String {
    let (inputs, resolved) = resolved(flags, files, &[]);
    let (text, start) = (resolved.to_text(&inputs), format!("-r={file_and_symbol},"));
    text.lines()
        .find_map(|line| line.strip_prefix(&start))
        .unwrap()
        .into()
}

#[test]
fn members_load_for_what_is_undefined_wherever_their_archive_stands() {
    let files = [
        "libearly.o _b",
        "main.o _main ?_a",
        "liblate.bc _a ?_b",
        "libidle.o _c",
    ];
    assert_eq!(
        loaded("", &files, &[]),
        ["libearly.o _b", "liblate.bc _a", "main.o -"]
    );
    assert!(loaded("-u _c", &files, &[]).contains(&"libidle.o _c".into()));
    assert!(loaded("", &files, &["_c"]).contains(&"libidle.o _c".into()));
}

#[test]
fn of_two_archives_the_first_provides() {
    let files = ["main.o _main ?_a", "libone.o _a", "libtwo.o _a"];
    assert_eq!(loaded("", &files, &[]), ["libone.o _a", "main.o -"]);
}

#[test]
fn a_strong_definition_beats_weak_ones_and_the_first_weak_one_the_rest() {
    let files = ["main.bc _main ~_a ~_b", "other.bc _a ~_b"];
    let prevails = |which| marks("", &files, which).contains('p');
    assert_eq!(
        ["main.bc,_a", "other.bc,_a", "main.bc,_b", "other.bc,_b"].map(prevails),
        [false, true, true, false]
    );
}

#[test]
fn two_strong_definitions_are_a_duplicate() {
    let (_, resolved) = resolved("", &["main.bc _main _a", "other.o _a"], &[]);
    let [
        Duplicate {
            symbol,
            objects,
            overruled: None,
        },
    ] = &resolved.duplicates[..]
    else {
        panic!("expected one duplicate that is an error");
    };
    assert_eq!((&**symbol, *objects), ("_a", [0, 1]));
}

#[test]
fn lto_keeps_only_what_native_code_or_the_outside_needs() {
    let files = ["main.bc _main _inner _called", "native.o ?_called"];
    let kept = |flags| {
        ["_main", "_inner", "_called"]
            .map(|it| marks(flags, &files, &format!("main.bc,{it}")).contains('x'))
    };
    assert_eq!(kept(""), [true, false, true]);
    assert_eq!(kept("-export_dynamic"), [true; 3]);
    assert_eq!(kept("-dylib"), [true; 3]);
    assert_eq!(kept("-dylib -exported_symbol _inn*"), [false, true, true]);
}

#[test]
fn an_export_of_a_flat_library_is_not_final() {
    let is_final = |flags| marks(flags, &["a.bc _a"], "a.bc,_a").contains('l');
    assert_eq!(
        ["-dylib", "-dylib -flat_namespace"].map(is_final),
        [true, false]
    );
}

#[test]
fn what_generated_code_lacks_is_undefined_unless_it_is_allowed_or_made_later() {
    let undefined = |flags, name| resolved(flags, &["main.bc _main"], &[name]).1.undefined;
    assert_eq!(undefined("", "_memcpy").as_deref(), Some("_memcpy"));
    assert_eq!(undefined("-U _memcpy", "_memcpy"), None);
    assert_eq!(undefined("", "section$start$__DATA$__list"), None);
}

#[test]
fn a_class_stub_names_its_selector_and_its_class() {
    let stub = class_stub("_objc_msgSendClass$new:$_OBJC_CLASS_$_Album");
    assert_eq!(stub, Some(("new:", "_OBJC_CLASS_$_Album")));
    assert_eq!(class_stub("_objc_msgSend$new"), None);
}
