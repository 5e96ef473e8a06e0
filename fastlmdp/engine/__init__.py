"""What every learner plays in: the run, the world that hides the truth, and the account."""
