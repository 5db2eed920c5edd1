"""Synthetic people, and what depth sensors would see of them."""
