"""What keeps an alert from closing: confusing clusters, the miss budget, rules."""
