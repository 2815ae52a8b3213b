//! Which files a process may open: Landlock.

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, make_bitflags,
    path_beneath_rules,
};

use super::Permissions;

/// Where the dynamic loader looks up libraries.
const LOADER_CACHE: &str = "/etc/ld.so.cache";

/// Any version of Landlock will do: the system call filter covers what the early ones miss.
pub fn restrict(permissions: &Permissions) -> Result<()> {
    let read = make_bitflags!(AccessFs::{ReadFile | ReadDir});
    let write = make_bitflags!(AccessFs::{WriteFile | Truncate | MakeReg | MakeDir | RemoveFile});
    let run = make_bitflags!(AccessFs::{ReadFile | Execute});
    let loader_cache = (!permissions.run.is_empty()).then_some(LOADER_CACHE);

    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V5))?
        .create()?
        .add_rules(path_beneath_rules(&permissions.read, read))?
        .add_rules(path_beneath_rules(&permissions.write, read | write))?
        .add_rules(path_beneath_rules(&permissions.run, run))?
        .add_rules(path_beneath_rules(loader_cache, AccessFs::ReadFile))?
        .restrict_self()?;
    ensure!(
        status.ruleset != RulesetStatus::NotEnforced,
        "the kernel has no Landlock (Linux 5.13 or later, with `landlock` in its `lsm=` list)"
    );
    Ok(())
}
