"""The comparison with other libraries: `python -m benchmarks.peers --help`."""
