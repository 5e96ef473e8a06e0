"""What the episodes so far say about the true model."""
