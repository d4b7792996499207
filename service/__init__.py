"""The only package that touches a network, a database or the clock."""
