"""Run the library's programs as machine code, which is compiled once for every task."""
