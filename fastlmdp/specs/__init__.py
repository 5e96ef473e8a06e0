"""From a spec to the list of its runs."""
