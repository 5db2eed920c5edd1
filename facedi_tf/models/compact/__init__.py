"""The compact model: one graph from a raw scan to an embedding."""
