"""Local maximisation of a contrast over orthonormal filters."""
