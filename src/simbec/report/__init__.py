"""The panels that show a result, as an HTML page or a Matplotlib figure."""
