//! Text stubs for dynamic libraries: YAML in versions 1 to 4, JSON in version 5.
//!
//! Keys and targets that are not known here are passed over, so that a newer SDK still links.

mod yaml;

use std::sync::LazyLock;

use anyhow::{Context, Result};
use ltod_shared::platform::Platform;
use regex::bytes::Regex;
use serde_json::Value;

use super::{
    contents::{Contents, wrong_architecture, wrong_platform},
    dylib::{Dylib, Export, ExportKind, Identity},
};
use crate::options::{Target, parse_version};

/// The keys that list symbols, in any version, and what each name in them stands for.
const SYMBOL_LISTS: [(&[&str], ExportKind, &[&str]); 6] = [
    (&["symbols", "global"], ExportKind::Plain, &[""]),
    (
        &["weak-def-symbols", "weak-symbols", "weak"],
        ExportKind::Weak,
        &[""],
    ),
    (
        &["thread-local-symbols", "thread_local"],
        ExportKind::ThreadLocal,
        &[""],
    ),
    (
        &["objc-classes", "objc_class"],
        ExportKind::Plain,
        &["_OBJC_CLASS_$_", "_OBJC_METACLASS_$_"],
    ),
    (
        &["objc-eh-types", "objc_eh_type"],
        ExportKind::Plain,
        &["_OBJC_EHTYPE_$_"],
    ),
    (
        &["objc-ivars", "objc_ivar"],
        ExportKind::Plain,
        &["_OBJC_IVAR_$_"],
    ),
];

static START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(---\s+(!tapi|archs)|\{\s*"(tapi_tbd_version|main_library|libraries)")"#)
        .unwrap()
});

pub fn is_stub(text: &[u8]) -> bool {
    START.is_match(text)
}

pub fn parse(text: &[u8], target: &Target) -> Result<Contents> {
    let documents = if text.starts_with(b"{") {
        let mut root: Value = serde_json::from_slice(text)?;
        let mut take = |key| root.get_mut(key).map(Value::take);
        let main = take("main_library").context("it has no main library")?;
        let inlined = take("libraries").unwrap_or_default();
        std::iter::once(main)
            .chain(items(&inlined).cloned())
            .collect()
    } else {
        yaml::documents(str::from_utf8(text)?)?
    };
    let mut dylibs = Vec::new();
    for document in &documents {
        let offered = targets(document, target);
        match choose(&offered, target, !dylibs.is_empty()) {
            Some(chosen) => dylibs.push(Document::new(document, chosen).dylib()?),
            None if dylibs.is_empty() => return mismatch(&offered, target),
            None => {}
        }
    }
    Ok(Contents::Dylibs(dylibs))
}

/// An architecture and a platform.
type StubTarget<'a> = (&'a str, &'a str);

fn targets<'a>(document: &'a Value, target: &Target) -> Vec<StubTarget<'a>> {
    let named = items(&document["target_info"]).filter_map(|info| info["target"].as_str());
    let named = named.chain(texts(&document["targets"]));
    let mut targets: Vec<_> = named.filter_map(split_target).collect();
    // Up to version 3, one platform stood for its simulator too.
    let platforms = match document["platform"].as_str().unwrap_or_default() {
        "macosx" => vec!["macos"],
        "iosmac" => vec!["maccatalyst"],
        "zippered" => vec!["macos", "maccatalyst"],
        name if target.platform.name.starts_with(name) => vec![target.platform.stub_name],
        name => vec![name],
    };
    for arch in texts(&document["archs"]) {
        targets.extend(platforms.iter().map(|platform| (arch, *platform)));
    }
    targets
}

fn split_target(text: &str) -> Option<StubTarget<'_>> {
    let (arch, platform) = text.split_once('-')?;
    let number = platform.trim_matches(['<', '>']).parse().ok();
    let numbered = number.and_then(Platform::numbered);
    Some((arch, numbered.map_or(platform, |known| known.stub_name)))
}

/// The closest target. SDKs mislabel the platform of some inlined libraries, so theirs may differ.
fn choose<'a>(
    offered: &[StubTarget<'a>],
    target: &Target,
    inlined: bool,
) -> Option<StubTarget<'a>> {
    let other_platform = |platform| platform != target.platform.stub_name;
    (offered.iter().copied())
        .filter(|(arch, platform)| {
            target.shares_abi_with(arch) && (inlined || !other_platform(*platform))
        })
        .min_by_key(|(arch, platform)| (other_platform(*platform), *arch != target.arch))
}

fn mismatch(offered: &[StubTarget], target: &Target) -> Result<Contents> {
    let (arch, _) = offered.first().context("it lists no target")?;
    let same_abi = offered
        .iter()
        .find(|(arch, _)| target.shares_abi_with(arch));
    Ok(match same_abi {
        Some((_, platform)) => wrong_platform(platform, target),
        None => wrong_architecture(arch, target),
    })
}

/// One library of a stub, seen for one of its targets.
struct Document<'a> {
    root: &'a Value,
    target: StubTarget<'a>,
}

impl<'a> Document<'a> {
    fn new(root: &'a Value, target: StubTarget<'a>) -> Self {
        Self { root, target }
    }

    fn dylib(&self) -> Result<Dylib> {
        let version = |old, new| {
            let text = self.scalar(old, new, "version").unwrap_or("1");
            parse_version(text).with_context(|| format!("'{text}' is not a version"))
        };
        let install_name = self.scalar("install-name", "install_names", "name");
        let mut flags = self.listed(&[("flags", "attributes")]);
        flags.extend(texts(&self.root["flags"]).map(Into::into));
        let identity = Identity {
            install_name: install_name.context("it has no install name")?.to_owned(),
            current_version: version("current-version", "current_versions")?,
            compatibility_version: version("compatibility-version", "compatibility_versions")?,
            safe_for_extensions: !flags.iter().any(|flag| flag == "not_app_extension_safe"),
            dead_strippable: false,
            allowable_clients: self.listed(&[
                ("exports", "allowed-clients"),
                ("exports", "allowable-clients"),
                ("allowable-clients", "clients"),
                ("allowable_clients", "clients"),
            ]),
            parent_umbrella: (self.scalar("parent-umbrella", "parent-umbrella", "umbrella"))
                .or_else(|| self.scalar("parent-umbrella", "parent_umbrellas", "umbrella"))
                .map(Into::into),
        };
        let mut reexports = self.listed(&[
            ("exports", "re-exports"),
            ("reexported-libraries", "libraries"),
            ("reexported_libraries", "names"),
        ]);
        // As every linker's reader of stubs does. It decides the order of load commands.
        reexports.sort();
        Ok(Dylib {
            identity,
            exports: self.exports(),
            reexports,
            dependencies: Vec::new(),
            rpaths: self.listed(&[("rpaths", "paths")]),
        })
    }

    /// The entries under `key` that apply to the target.
    fn sections(&self, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        let target = self.target;
        items(&self.root[key]).filter(move |section| {
            match (section.get("targets"), section.get("archs")) {
                (Some(targets), _) => texts(targets).any(|text| split_target(text) == Some(target)),
                (_, Some(archs)) => texts(archs).any(|arch| arch == target.0),
                _ => true,
            }
        })
    }

    fn listed(&self, places: &[(&str, &str)]) -> Vec<String> {
        let lists =
            (places.iter()).flat_map(|(key, list)| self.sections(key).map(move |s| &s[list]));
        lists.flat_map(texts).map(Into::into).collect()
    }

    /// A value that YAML stubs give under `key`, and JSON stubs as a field of a section.
    fn scalar(&self, key: &str, section: &str, field: &str) -> Option<&'a str> {
        let in_section = || self.sections(section).find_map(|s| s[field].as_str());
        self.root[key].as_str().or_else(in_section)
    }

    fn exports(&self) -> Vec<Export> {
        let keys = [
            "exports",
            "reexports",
            "exported_symbols",
            "reexported_symbols",
        ];
        let groups = (keys.iter())
            .flat_map(|key| self.sections(key))
            .flat_map(|section| [section, &section["data"], &section["text"]]);
        // Versions 1 and 2 write Objective-C names with their underscore.
        let underscored = self.root.get("archs").is_some() && self.root[yaml::TAG] != "tapi-tbd-v3";
        let mut exports = Vec::new();
        for group in groups {
            for (keys, kind, prefixes) in SYMBOL_LISTS {
                for name in keys.iter().flat_map(|key| texts(&group[key])) {
                    exports.extend(prefixes.iter().map(|prefix| {
                        let bare = name
                            .strip_prefix('_')
                            .filter(|_| underscored && !prefix.is_empty());
                        let name = [prefix, bare.unwrap_or(name)].concat();
                        Export { name, kind }
                    }));
                }
            }
        }
        exports
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str)
}
