//! The daemon against a real API server, with faults on the way to it.
