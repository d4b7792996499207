"""What the command line and the REST API both do."""
