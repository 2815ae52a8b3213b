//! The ld64.ltod shim and the ltoctl control tool.
