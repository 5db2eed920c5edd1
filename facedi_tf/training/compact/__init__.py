"""Training the compact model, in resumable stages."""
