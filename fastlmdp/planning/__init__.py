"""Best policies and exact values: for reward, and for Algorithm 2's bonus."""
