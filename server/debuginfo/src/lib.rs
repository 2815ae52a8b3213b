//! Writes real lines and paths into the debug info of a cached object.
