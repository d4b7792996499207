"""An alert's content as numbers: normalised, cut into pieces and hashed under a key."""
