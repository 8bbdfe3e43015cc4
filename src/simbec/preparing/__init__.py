"""From checked data to whitened samples."""
