"""Model bundles as SavedModel and TFLite."""
