"""Real container engines and a real cluster, kept away from the machine's own settings."""
