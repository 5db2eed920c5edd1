"""The `facedi`, `facedi-train` and `facedi-export` commands."""
