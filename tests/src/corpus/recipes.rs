//! What each C and C++ program of the corpus is made of.

/// How to compile and link one program. Paths are relative to its source folder.
#[derive(Debug)]
pub struct Recipe {
    /// Source files, or folders that stand for every source file directly in them.
    pub sources: &'static [&'static str],
    /// Names of files in those folders that are not part of the program.
    pub excluded: &'static [&'static str],
    /// Files of our own that are added to the source folder: name and contents.
    pub additions: &'static [(&'static str, &'static str)],
    pub compile_flags: &'static str,
    pub link_flags: &'static str,
}

pub const LUA: Recipe = Recipe {
    sources: &["."],
    excluded: &[],
    additions: &[("main.c", include_str!("sources/lua_main.c"))],
    compile_flags: "-DLUA_USE_POSIX",
    link_flags: "",
};

pub const QUICKJS: Recipe = Recipe {
    sources: &[
        "dtoa.c",
        "gen/repl.c",
        "gen/standalone.c",
        "libregexp.c",
        "libunicode.c",
        "qjs.c",
        "quickjs-libc.c",
        "quickjs.c",
    ],
    excluded: &[],
    additions: &[],
    compile_flags: "-D_GNU_SOURCE -DNDEBUG -DQUICKJS_NG_BUILD -funsigned-char -I.",
    link_flags: "",
};

pub const LIBGIT2: Recipe = Recipe {
    sources: &[
        "deps/llhttp",
        "deps/xdiff",
        "deps/zlib",
        "src/libgit2",
        "src/libgit2/streams",
        "src/libgit2/transports",
        "src/util",
        "src/util/allocators",
        "src/util/hash/builtin.c",
        "src/util/hash/collisiondetect.c",
        "src/util/hash/rfc6234",
        "src/util/hash/sha1dc",
        "src/util/unix",
    ],
    excluded: &[],
    additions: &[(
        "include/git2_features.h",
        include_str!("sources/git2_features.h"),
    )],
    compile_flags: "-fvisibility=hidden -DNO_GZIP -DNO_VIZ -DSTDC \
        -Iinclude -Isrc/libgit2 -Isrc/util -Ideps/llhttp -Ideps/xdiff -Ideps/zlib",
    link_flags: "-dylib -install_name @rpath/libgit2.dylib",
};

/// The assembler, disassembler and validator; the optimizer would treble the compile time.
pub const SPIRV_TOOLS: Recipe = Recipe {
    sources: &[
        "main.cpp",
        "spirv-tools/source",
        "spirv-tools/source/util",
        "spirv-tools/source/val",
    ],
    excluded: &["mimalloc.cpp"],
    additions: &[("main.cpp", include_str!("sources/spirv_main.cpp"))],
    compile_flags: "-std=c++17 -DNDEBUG -DSPIRV_MAC -fno-exceptions -fno-rtti \
        -Igenerated -Ispirv-tools -Ispirv-tools/include \
        -Ispirv-headers/include -Ispirv-headers/include/spirv/unified1",
    link_flags: "-lc++",
};

pub const RUNNABLE_SPIRV_TOOLS: Recipe = Recipe {
    additions: &[
        SPIRV_TOOLS.additions[0],
        ("older_libcxx.h", include_str!("sources/older_libcxx.h")),
    ],
    ..SPIRV_TOOLS
};

/// The sources that [`super::generated`] writes.
pub const GENERATED: Recipe = Recipe {
    sources: &["."],
    excluded: &[],
    additions: &[],
    compile_flags: "-fvisibility=hidden",
    link_flags: "-dylib -install_name @rpath/libgenerated.dylib",
};
