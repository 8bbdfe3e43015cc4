"""From whitened samples to judged sources: the steps of one fit."""
