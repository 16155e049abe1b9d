"""The lab, the demo and the benchmarks. None of this is in the wheel."""
