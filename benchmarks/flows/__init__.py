"""The A/R/C paper's protocol on CICIDS-2017, and the memory that scoring flows takes."""
