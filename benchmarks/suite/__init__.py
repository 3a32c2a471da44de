"""Workloads for each operator family, and the asv benchmarks that run them."""
