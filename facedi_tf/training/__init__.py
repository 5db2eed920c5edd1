"""Training runs: `run.train_and_evaluate(config)` is the way in."""
