/* What libgit2's own build would generate for macOS without TLS or SSH. */
#pragma once
#define GIT_ARCH_64 1
#define GIT_HTTPPARSER_BUILTIN 1
#define GIT_IO_POLL 1
#define GIT_REGEX_REGCOMP_L 1
#define GIT_SHA1_COLLISIONDETECT 1
#define GIT_SHA256_BUILTIN 1
#define GIT_THREADS 1
#define GIT_TRACE 1
#define GIT_USE_NSEC 1
#define GIT_USE_STAT_MTIMESPEC 1
