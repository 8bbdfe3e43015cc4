"""Finding the strongest sources, not merely the nearest ones."""
