"""Random workloads beside their peers, to find slow corners: `python -m benchmarks.sweep`."""
