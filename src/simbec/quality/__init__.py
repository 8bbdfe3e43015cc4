"""How well each source was separated, judged without the true sources."""
