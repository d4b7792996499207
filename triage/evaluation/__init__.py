"""What would have happened on labelled alerts."""
