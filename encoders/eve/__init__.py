"""Suricata's EVE, read straight into columns."""
