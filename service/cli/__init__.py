"""The `soc-triage` command."""
