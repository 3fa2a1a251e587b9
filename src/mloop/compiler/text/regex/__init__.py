"""Python's regular expressions as native backtracking matchers. `matcher.compile_pattern` is the way in."""
