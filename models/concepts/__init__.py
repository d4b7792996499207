"""Attack concepts: described in words, placed in a shared space, and recognised by indicators."""
