"""Training the thesis's networks, or a researcher's own, on descriptor images."""
