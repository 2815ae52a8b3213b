//! What must hold of each parser, whatever its input, besides that it does not panic.

use std::{ffi::OsString, sync::LazyLock};

use ltod_client::{
    ObjectTarget,
    command_line::{Argument, CommandLine, response_file},
    inputs::layout::{Kind, Layout},
};
use ltod_jobs::{DebugSubstitutions, SourceFile};
use ltod_proto::{ClientMessage, Flag, Job, client_message};
use ltod_shared::{
    ld64::{self, Fate, llvm_options},
    wire,
};
use prost::Message;

use super::seeds;

/// A response file, from the shim's tokenizer to the server's reading of the flags.
pub fn command_line(input: &[u8]) -> bool {
    let Some(mut words) = response_file::split(&String::from_utf8_lossy(input)) else {
        return false;
    };
    let rewritten = response_file::join(&words);
    assert_eq!(response_file::split(&rewritten).as_ref(), Some(&words));

    words.retain(|word| !opens_a_file(word));
    let Ok(line) = CommandLine::parse(&Vec::from_iter(words.iter().map(OsString::from))) else {
        return false;
    };
    for option in line.llvm_options() {
        let _ = llvm_options::check(&option);
    }
    let job = Job {
        flags: line.arguments.iter().filter_map(flag_to_send).collect(),
        ..Job::default()
    };
    ltod_link::fuzz::read_flags(&job, b"_a _b\n").is_some()
}

/// The fuzzer must not read whichever file of the host it happens to spell.
fn opens_a_file(word: &str) -> bool {
    word.starts_with('@') || ld64::recognize(word).is_some_and(|it| it.0.name == "-filelist")
}

fn flag_to_send(argument: &Argument) -> Option<Flag> {
    let is_sent = matches!(argument.fate(), Fate::Server | Fate::Emitter);
    let option = argument.option.filter(|it| is_sent && it.input.is_none())?;
    Some(Flag {
        name: option.name.to_owned(),
        values: argument.values.clone(),
        file: option.reads.map(|_| wire::blob_of(b"")),
    })
}

/// Export and alias lists mean the same when they are saved with a BOM and CRLF.
pub fn lists(input: &[u8]) -> bool {
    let lines: Vec<_> = input.split(|byte| *byte == b'\n').collect();
    let resaved = lines.join(&b"\r\n\r\n"[..]);
    let resaved = ["\u{feff}".as_bytes(), ld64::without_bom(&resaved)].concat();
    let flags = ["-exported_symbols_list", "-alias_list"];
    let accepted = flags.map(|flag| {
        let job = seeds::job(flag);
        let roots = ltod_link::fuzz::read_flags(&job, input);
        assert_eq!(roots, ltod_link::fuzz::read_flags(&job, &resaved));
        roots.is_some()
    });
    accepted.contains(&true)
}

/// Every part of an archive or a universal file lies within it.
pub fn archive(input: &[u8]) -> bool {
    let Ok(layout) = Layout::of(input, Some("arm64")) else {
        return false;
    };
    if layout.kind != Kind::ThinArchive {
        for part in &layout.parts {
            ObjectTarget::of(&input[part.span.offset as usize..][..part.span.size as usize]);
        }
    }
    layout.kind != Kind::Other
}

pub fn object(input: &[u8]) -> bool {
    let target = ObjectTarget::of(input);
    ltod_link::fuzz::read_input(input).is_some() || target.is_some()
}

/// A stub means the same when it is saved with a BOM.
pub fn stub(input: &[u8]) -> bool {
    let symbols = ltod_link::fuzz::read_input(input);
    if input.starts_with(b"-") || input.starts_with(b"{") {
        let resaved = ["\u{feff}".as_bytes(), input].concat();
        assert_eq!(ltod_link::fuzz::read_input(&resaved), symbols);
    }
    symbols.is_some()
}

static SUBSTITUTIONS: LazyLock<DebugSubstitutions> = LazyLock::new(|| {
    let file = |(name, directory): (&str, &str)| SourceFile {
        name: name.into(),
        directory: directory.into(),
        md5: Some([7; 16]),
    };
    let files = [("src/a.c", "/home"), ("/usr/b.h", ""), ("", "other")];
    DebugSubstitutions {
        lines: (0..64)
            .map(|rank: u32| rank.wrapping_pow(rank % 7))
            .collect(),
        strings: vec!["call<(lambda at É.cpp:7:40)>".into(), Vec::new()],
        files: files.map(file).into(),
    }
});

pub fn debug_info(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let restored_text = ltod_debuginfo::restore_text(&text, &SUBSTITUTIONS);
    assert!(text.contains("<ltod:") || restored_text == text);
    ltod_debuginfo::restore(input, &SUBSTITUTIONS).is_ok()
}

/// A client's message, through the checks that come before any of it is trusted.
pub fn request(input: &[u8]) -> bool {
    match ClientMessage::decode(input).ok().and_then(|it| it.message) {
        Some(client_message::Message::Request(request)) => {
            let job = request.job.unwrap_or_default();
            let Some(sizes) = ltod::fuzz::declared_sizes(&job) else {
                return false;
            };
            for blob in wire::job_blobs(&job) {
                assert!(wire::digest_of(blob).is_ok() && sizes.contains(&blob.size));
            }
            ltod_link::fuzz::read_flags(&job, b"_a _b\n").is_some()
        }
        Some(client_message::Message::Chunk(chunk)) => {
            let data = wire::unpack(&chunk);
            data.inspect(|data| assert!(data.len() <= wire::CHUNK_SIZE))
                .is_ok()
        }
        Some(client_message::Message::Bundle(bundle)) => {
            let data = wire::unbundle(&bundle);
            data.inspect(|data| assert!(data.len() <= wire::CHUNK_SIZE))
                .is_ok()
        }
        _ => false,
    }
}
