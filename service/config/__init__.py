"""Settings, the home folder and its secrets."""
