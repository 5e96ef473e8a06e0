"""Models, classes, policies and episodes, with sampling, filtering and likelihoods."""
