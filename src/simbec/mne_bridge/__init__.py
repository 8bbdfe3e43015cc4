"""MNE-Python's recordings and ICA objects, in and out."""
