//! The options that ltod's own code asks about, so that a misspelt one does not compile.

use std::fmt;

/// The canonical spelling of an option in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(&'static str);

impl Name {
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

/// Whether the canonical spelling `name` is that of one of these options.
pub fn is_among(name: &str, options: &[Name]) -> bool {
    options.iter().any(|option| option.0 == name)
}

impl PartialEq<Name> for &str {
    fn eq(&self, option: &Name) -> bool {
        *self == option.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

macro_rules! names {
    ($($name:ident = $spelling:literal,)*) => {
        $(pub const $name: Name = Name($spelling);)*

        #[test]
        fn each_is_in_the_table() {
            $(assert!(super::lookup($spelling).is_some(), $spelling);)*
        }
    };
}

names! {
    ALIAS = "-alias",
    ALIAS_LIST = "-alias_list",
    ALL_LOAD = "-all_load",
    ARCH = "-arch",
    ARCH_ERRORS_FATAL = "-arch_errors_fatal",
    ARCH_MULTIPLE = "-arch_multiple",
    BUNDLE = "-bundle",
    CAPITAL_F = "-F",
    CAPITAL_L = "-L",
    CAPITAL_S = "-S",
    CAPITAL_U = "-U",
    CAPITAL_Z = "-Z",
    CLIENT_NAME = "-client_name",
    DEAD_STRIP = "-dead_strip",
    DEAD_STRIP_DUPLICATES = "--dead-strip-duplicates",
    DEMANGLE = "-demangle",
    DEPENDENCY_INFO = "-dependency_info",
    DISABLE_VERIFY = "--disable_verify",
    DYLIB = "-dylib",
    DYLIB_FILE = "-dylib_file",
    E = "-e",
    END_LIB = "--end-lib",
    EXECUTABLE_PATH = "-executable_path",
    EXECUTE = "-execute",
    EXPORTED_SYMBOL = "-exported_symbol",
    EXPORTED_SYMBOLS_LIST = "-exported_symbols_list",
    EXPORT_DYNAMIC = "-export_dynamic",
    FATAL_WARNINGS = "-fatal_warnings",
    FILELIST = "-filelist",
    FINAL_OUTPUT = "-final_output",
    FLAT_NAMESPACE = "-flat_namespace",
    FLTO_CODEGEN_ONLY = "-flto-codegen-only",
    FORCE_LOAD_SWIFT_LIBS = "-force_load_swift_libs",
    HELP = "--help",
    ICF = "--icf=",
    IGNORE_AUTO_LINK = "-ignore_auto_link",
    IGNORE_AUTO_LINK_OPTION = "--ignore-auto-link-option=",
    INIT = "-init",
    INSTALL_NAME = "-install_name",
    INTERPOSABLE = "-interposable",
    IRPGO_PROFILE = "--irpgo-profile=",
    L = "-l",
    LTO_CGO = "--lto-CGO",
    LTO_O = "--lto-O",
    MAP = "-map",
    MCPU = "-mcpu",
    MLLVM = "-mllvm",
    NOALL_LOAD = "-noall_load",
    NON_GLOBAL_SYMBOLS_NO_STRIP_LIST = "-non_global_symbols_no_strip_list",
    NO_DEDUPLICATE = "-no_deduplicate",
    NO_DEDUPLICATE_STRINGS = "--no-deduplicate-strings",
    NO_DEMANGLE = "--no-demangle",
    NO_EXPORTED_SYMBOLS = "-no_exported_symbols",
    NO_IMPLICIT_DYLIBS = "-no_implicit_dylibs",
    NO_WARN_DUPLICATE_LIBRARIES = "-no_warn_duplicate_libraries",
    O = "-o",
    OBJC = "-ObjC",
    OBJECT_PATH_LTO = "-object_path_lto",
    OFAST = "-Ofast",
    OG = "-Og",
    ORDER_FILE = "-order_file",
    OS = "-Os",
    OSO_PREFIX = "-oso_prefix",
    OZ = "-Oz",
    PLATFORM_VERSION = "-platform_version",
    PLUGIN_OPT = "-plugin-opt=",
    PRINT_STATISTICS = "-print_statistics",
    R = "-r",
    REPRODUCIBLE = "-reproducible",
    SAVE_TEMPS = "-save-temps",
    SDK_VERSION = "-sdk_version",
    SEARCH_DYLIBS_FIRST = "-search_dylibs_first",
    SEARCH_PATHS_FIRST = "-search_paths_first",
    SECTCREATE = "-sectcreate",
    START_LIB = "--start-lib",
    STRICT_AUTO_LINK = "--strict-auto-link",
    SUB_LIBRARY = "-sub_library",
    SUB_UMBRELLA = "-sub_umbrella",
    SYSLIBROOT = "-syslibroot",
    T = "-t",
    TWOLEVEL_NAMESPACE = "-twolevel_namespace",
    U = "-u",
    UMBRELLA = "-umbrella",
    UNDEFINED = "-undefined",
    UNEXPORTED_SYMBOL = "-unexported_symbol",
    UNEXPORTED_SYMBOLS_LIST = "-unexported_symbols_list",
    V = "-v",
    VERSION = "--version",
    VERSION_DETAILS = "-version_details",
    W = "-w",
    WARN_DUPLICATE_LIBRARIES = "-warn_duplicate_libraries",
    WEAK_LIBRARY = "-weak_library",
    WHATSLOADED = "-whatsloaded",
    WHY_LOAD = "-why_load",
    X = "-x",
}
