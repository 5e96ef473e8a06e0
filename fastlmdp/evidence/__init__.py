"""What episodes say about a list of models: their likelihoods, and the posterior."""
