"""From alerts to verdicts: profiles, the engine, the decision, and its evaluation."""
