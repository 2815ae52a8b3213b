//! Which system calls a process may make: a seccomp allow-list.

use std::{collections::BTreeMap, env::consts::ARCH, process};

use anyhow::Result;
use libc::c_int;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Permissions;

#[rustfmt::skip]
const COMPUTING: &[i64] = {
    use libc::*;
    &[
        SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
        SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_sched_yield,
        SYS_sched_getaffinity, SYS_getcpu, SYS_exit, SYS_exit_group, SYS_restart_syscall,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
        SYS_clock_gettime, SYS_clock_nanosleep, SYS_gettimeofday, SYS_getrusage, SYS_getrandom,
        SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_sysinfo,
        SYS_uname,
    ]
};

/// Landlock decides which files these reach.
#[rustfmt::skip]
const READING: &[i64] = {
    use libc::*;
    &[
        SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek,
        SYS_ftruncate, SYS_close, SYS_dup, SYS_dup3, SYS_pipe2, SYS_ppoll, SYS_fstat, SYS_fstatfs,
        SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd,
        SYS_getdents64,
    ]
};

/// No `chmod`, `link` or `truncate`: the inputs are hard links into the store.
#[rustfmt::skip]
const WRITING: &[i64] = {
    use libc::*;
    &[SYS_fallocate, SYS_msync, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_umask]
};

/// Older forms of the calls above, and how x86-64 sets up thread-local storage.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const PARTICULAR: (&[i64], &[i64]) = {
    use libc::*;
    (
        &[SYS_arch_prctl, SYS_access, SYS_readlink, SYS_dup2, SYS_poll, SYS_time],
        &[SYS_mkdir, SYS_unlink, SYS_rename],
    )
};
/// arm64's `renameat`, which the `libc` crate does not name.
#[cfg(not(target_arch = "x86_64"))]
const PARTICULAR: (&[i64], &[i64]) = (&[], &[38]);

pub fn restrict(permissions: &Permissions) -> Result<()> {
    let mut allowed = [COMPUTING, READING, PARTICULAR.0].concat();
    if !permissions.write.is_empty() {
        allowed.extend(WRITING.iter().chain(PARTICULAR.1));
    }
    if !permissions.run.is_empty() {
        allowed.push(libc::SYS_execve);
    }
    let mut rules = allowed_in_part()?;
    rules.extend(allowed.into_iter().map(|call| (call, Vec::new())));

    // "Not implemented" makes libc try an older call, such as `clone` for `clone3`, whose
    // arguments a filter cannot see.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

fn allowed_in_part() -> Result<BTreeMap<i64, Vec<SeccompRule>>> {
    use libc::*;
    let descriptor_commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL];
    let calls = [
        // Threads, but no processes.
        (SYS_clone, vec![bits(0, CLONE_THREAD, CLONE_THREAD)]),
        // `abort` signals the process itself.
        (SYS_tgkill, vec![equals(0, process::id() as c_int)]),
        (SYS_prlimit64, vec![equals(0, 0)]),
        (SYS_fcntl, descriptor_commands.map(|c| equals(1, c)).into()),
        // Before Linux 6.2, Landlock lets `O_RDONLY | O_TRUNC` empty a file.
        (
            SYS_openat,
            vec![
                bits(2, O_TRUNC, 0),
                bits(2, O_ACCMODE, O_WRONLY),
                bits(2, O_ACCMODE, O_RDWR),
            ],
        ),
    ];
    calls
        .into_iter()
        .map(|(call, any_of)| Ok((call, any_of.into_iter().collect::<Result<_>>()?)))
        .collect()
}

fn equals(argument: u8, value: c_int) -> Result<SeccompRule> {
    rule(argument, SeccompCmpOp::Eq, value)
}

fn bits(argument: u8, mask: c_int, value: c_int) -> Result<SeccompRule> {
    rule(argument, SeccompCmpOp::MaskedEq(mask as u64), value)
}

fn rule(argument: u8, comparison: SeccompCmpOp, value: c_int) -> Result<SeccompRule> {
    let condition =
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?;
    Ok(SeccompRule::new(vec![condition])?)
}
