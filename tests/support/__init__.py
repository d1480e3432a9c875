"""What the tests of several folders, and the benchmarks, have in common."""
