"""Tables at the edge of the program: reading files, making sense of their cells, and writing results."""
