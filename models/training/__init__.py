"""Training with torch. Nothing that scores imports this package."""
