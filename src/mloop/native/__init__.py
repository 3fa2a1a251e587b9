"""Native code made at run time: routines written in a small subset of Python, and LLVM to compile them."""
