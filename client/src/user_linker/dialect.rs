//! Compilers send ltod some words that only one kind of linker takes. Each kind gets its own.

use std::path::Path;

use ltod_shared::ld64::flag;

use crate::{
    command_line::{Argument, CommandLine},
    target::Target,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Apple,
    Lld,
}

impl Dialect {
    /// By its name, since asking it would slow down every link that has no bitcode.
    pub fn of(linker: &Path) -> Self {
        let paths = [Some(linker.to_owned()), linker.canonicalize().ok()]
            .into_iter()
            .flatten();
        let mut names = paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        match names.any(|name| name.contains("lld")) {
            true => Self::Lld,
            false => Self::Apple,
        }
    }

    pub fn words(self, argument: &Argument) -> Vec<String> {
        match self {
            Self::Apple if argument.name() == flag::DEAD_STRIP_DUPLICATES => {
                vec!["-allow_dead_duplicates".to_owned()]
            }
            _ if self.lacks(argument) => Vec::new(),
            _ => argument.words(),
        }
    }

    /// Whether it would refuse an option that changes nothing for it.
    fn lacks(self, argument: &Argument) -> bool {
        let name = argument.name();
        match self {
            // Apple's linker has one level for LTO.
            Self::Apple => name == flag::LTO_O && argument.is_plugin_option,
            Self::Lld => {
                name.starts_with("-ld")
                    || flag::is_among(name, &[flag::OS, flag::OZ, flag::OG, flag::OFAST])
            }
        }
    }

    /// The whole line for this kind of linker, or `None` if the original will do.
    pub fn translate(self, line: &CommandLine, target: Option<&Target>) -> Option<Vec<String>> {
        let is_complete = line.has(flag::ARCH) && line.has(flag::PLATFORM_VERSION);
        let target = target.filter(|_| self == Self::Lld && !is_complete);
        let is_foreign = |it: &Argument| it.is_plugin_option || self.lacks(it);
        let has_split_value =
            self == Self::Lld && line.llvm_options().len() != line.each(flag::MLLVM).count();
        if target.is_none() && !has_split_value && !line.arguments.iter().any(is_foreign) {
            return None;
        }
        let is_replaced =
            |name: &str| name == flag::MLLVM || (target.is_some() && Target::replaces(name));
        let kept = line.arguments.iter().filter(|it| !is_replaced(it.name()));
        let mut words: Vec<_> = kept.flat_map(|argument| self.words(argument)).collect();
        for (name, values) in target.into_iter().flat_map(Target::flags) {
            words.extend(std::iter::once(name.to_owned()).chain(values));
        }
        words.extend(
            line.llvm_options()
                .into_iter()
                .flat_map(|it| ["-mllvm".to_owned(), it]),
        );
        Some(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translate(dialect: Dialect, line: &str) -> Option<String> {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        let line = CommandLine::parse_leniently(&words).unwrap();
        let target = Target::infer(&line, &[]).ok();
        dialect
            .translate(&line, target.as_ref())
            .map(|words| words.join(" "))
    }

    #[test]
    fn each_linker_gets_only_what_it_takes() {
        let rustc = "a.o -novel 1 -plugin-opt=O3 -plugin-opt=mcpu=m1";
        assert_eq!(
            translate(Dialect::Apple, rustc).unwrap(),
            "a.o -novel 1 -mcpu m1"
        );
        assert_eq!(
            translate(Dialect::Lld, rustc).unwrap(),
            "a.o -novel 1 --lto-O3 -mcpu m1"
        );
        let clang = "-arch arm64 -macosx_version_min 11.0 -Os -mllvm -a -mllvm 5";
        assert_eq!(translate(Dialect::Apple, clang), None);
        let for_lld = "-arch arm64 -platform_version macos 11.0 11.0 -mllvm -a=5";
        assert_eq!(translate(Dialect::Lld, clang).unwrap(), for_lld);
        assert_eq!(translate(Dialect::Lld, for_lld), None);
    }
}
