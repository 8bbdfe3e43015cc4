"""What a fit gives, and what can be done with it: apply, clean, compare and store."""
