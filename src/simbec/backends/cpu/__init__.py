"""The CPU back end: cache-sized blocks, one thread a core, compiled element-wise work."""
