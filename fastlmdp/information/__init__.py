"""What a policy can teach about a class of models, before it is played."""
