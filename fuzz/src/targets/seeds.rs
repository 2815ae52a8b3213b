//! Sound inputs to start from. The binary ones are made by the real tools.

use std::{fs, process::Command};

use ltod_proto::{
    Archive, ClientMessage, File, Flag, Input, Job, LinkRequest, Member, client_message,
    file::Contents,
};
use ltod_shared::{Digest, ld64, wire};
use prost::Message;

const REQUIRED: &str = "-arch arm64 -platform_version macos 11.0 11.0 -o 'my app'";

pub fn command_line() -> Vec<Vec<u8>> {
    let typical =
        "-dylib -mllvm -inline-threshold=9 -plugin-opt=O3 -exported_symbol _f* \"a\\ b.o\"";
    let each_option = ld64::options().iter();
    let each_option = each_option.filter(|it| it.fate == ld64::Fate::Emitter);
    let each_option = each_option.filter(|it| !REQUIRED.contains(it.name));
    let each_option = each_option.map(|option| {
        let separator = if option.joined { "" } else { " " };
        format!("{}{separator}{}", option.name, "1 ".repeat(option.arity))
    });
    let lines = each_option.chain([typical.to_owned()]);
    lines
        .map(|line| format!("{line} {REQUIRED}").into())
        .collect()
}

pub fn lists() -> Vec<Vec<u8>> {
    let exports = "# Exports\n_plain\n_star*\n_one? # comment\n_[a-f]{x}\n\n  _é\n";
    vec![exports.into(), "_target _alias\n_a\t_b".into()]
}

pub fn archive() -> Vec<Vec<u8>> {
    let script = "cc -c a.c; cc -flto -c a.c -o a-name-longer-than-sixteen.o
        llvm-ar-22 --format=darwin qcs darwin.a *.o
        llvm-ar-22 --format=gnu qcs gnu.a *.o
        llvm-ar-22 --format=gnu --thin qcs thin.a *.o
        cc -target x86_64-apple-macos11 -c a.c -o intel
        llvm-lipo-22 -create a.o intel -segalign arm64 8 -segalign x86_64 8 -output fat.o
        llvm-lipo-22 -create a.o intel -fat64 -segalign arm64 8 -segalign x86_64 8 -output fat64.o";
    made_by(script, &["darwin.a", "gnu.a", "thin.a", "fat.o", "fat64.o"])
}

pub fn object() -> Vec<Vec<u8>> {
    let script = "cc -fcommon -c a.c; cc -flto -c a.c -o bitcode.o
        link='ld64.lld-22 -arch arm64 -platform_version macos 11 11 -undefined dynamic_lookup a.o'
        $link -dylib -rpath @loader_path -o a.dylib
        $link -bundle -fixup_chains -o a.bundle";
    made_by(script, &["a.o", "bitcode.o", "a.dylib", "a.bundle"])
}

pub fn stub() -> Vec<Vec<u8>> {
    let script = "for v in 3 5; do llvm-readtapi-22 --filetype=tbd-v$v a.tbd -o $v.tbd; done";
    made_by(script, &["a.tbd", "3.tbd", "5.tbd"])
}

pub fn debug_info() -> Vec<Vec<u8>> {
    let script = "for v in 2 4 5; do
        cc -O1 -gdwarf-$v -fdebug-compilation-dir='<ltod:d0>' -c a.c -o $v.o; done";
    made_by(script, &["2.o", "4.o", "5.o"])
}

pub fn request() -> Vec<Vec<u8>> {
    let request = LinkRequest {
        job: Some(job("-exported_symbols_list")),
        ..LinkRequest::default()
    };
    let chunk = wire::pack(Digest::of(b""), 0, REQUIRED.repeat(9).as_bytes());
    let bundle = wire::bundle([Digest::of(b"a"), Digest::of(b"b")].into_iter(), b"ab");
    let messages = [
        client_message::Message::Request(request),
        client_message::Message::Chunk(chunk),
        client_message::Message::Bundle(bundle),
    ];
    let messages = messages.map(|message| ClientMessage {
        message: Some(message),
    });
    messages.map(|message| message.encode_to_vec()).into()
}

/// A job whose `list_flag` reads a file.
pub fn job(list_flag: &str) -> Job {
    let blob = wire::blob_of(b"contents");
    let flag = |words: &[&str]| Flag {
        name: words[0].to_owned(),
        values: words[1..].iter().map(|&word| word.into()).collect(),
        file: (words[0] == list_flag).then(|| blob.clone()),
    };
    let input = |contents| Input {
        file: Some(File {
            contents: Some(contents),
            ..File::default()
        }),
        ..Input::default()
    };
    let members = vec![Member {
        blob: Some(blob.clone()),
        ..Member::default()
    }];
    Job {
        flags: vec![
            flag(&["-arch", "arm64"]),
            flag(&["-platform_version", "macos", "11.0", "11.0"]),
            flag(&["-o", "app"]),
            flag(&[list_flag, "list"]),
        ],
        inputs: vec![
            input(Contents::Blob(blob.clone())),
            input(Contents::Archive(Archive { members })),
        ],
        ..Job::default()
    }
}

/// Runs a shell script beside the sources in `fuzz/seeds`, and returns the files that it made.
fn made_by(script: &str, outputs: &[&str]) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = |name| folder.path().join(name);
    fs::write(path("a.c"), include_str!("../../seeds/a.c")).unwrap();
    fs::write(path("a.tbd"), include_str!("../../seeds/a.tbd")).unwrap();
    let script = format!("cc() {{ clang-22 -target arm64-apple-macos11 \"$@\"; }}\n{script}");
    let mut shell = Command::new("sh");
    let status = shell.args(["-ec", &script]).current_dir(&folder).status();
    assert!(status.is_ok_and(|status| status.success()), "{script}");
    outputs
        .iter()
        .map(|name| fs::read(path(name)).unwrap())
        .collect()
}
