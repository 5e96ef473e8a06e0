"""Users' own code: finding it, noticing edits to it, and sending it to workers."""
