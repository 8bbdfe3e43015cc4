"""Reading recordings, and reading and writing results."""
