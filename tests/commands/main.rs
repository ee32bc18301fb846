//! The commands that need no cluster, through the real binary.
