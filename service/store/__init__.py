"""State: SQL is the authority, and Redis a fast copy of the live profiles."""
