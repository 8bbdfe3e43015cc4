"""Polishing sources with their own densities, free of the constraint Cov(y) = I."""
