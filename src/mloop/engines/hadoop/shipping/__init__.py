"""Gets MLoop, the job and all that it imports onto nodes that have only Python."""
