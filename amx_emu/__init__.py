"""Matrix units of CPUs. `apple` is Apple's AMX."""
