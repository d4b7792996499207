"""What sensors send and analysts decide, read into alerts and labels."""
