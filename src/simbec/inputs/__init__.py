"""Checking what the user gives: the data, and the parameters."""
