"""Measures madder beside RADV with ACO and beside LLVM. docs/performance.md gives the method."""
