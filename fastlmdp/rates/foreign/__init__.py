"""Reading anyone's curves. docs/curves.md has the rules."""
