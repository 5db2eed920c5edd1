"""A gallery over HTTP, and a door's page."""
