//! The chart, the kustomize base and the image, on a real API server.
