"""A whole sweep as a user asks for it: its runs, and the further ones that settle its fits."""
