"""Trains of pulses, such as heartbeats and the firings of motor units."""
