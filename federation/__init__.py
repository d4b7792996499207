"""Training together without sharing alerts. No transport lives here."""
