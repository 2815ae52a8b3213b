//! Cores, sandboxed processes and the cache of compiled units.
