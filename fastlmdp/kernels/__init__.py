"""What all compiled code shares: the compiler's settings, vectors, random numbers and tables."""
