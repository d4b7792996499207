"""A synthetic fleet in a throwaway home."""
