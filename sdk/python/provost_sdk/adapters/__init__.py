"""Adapters for agent frameworks. Each needs its extra: `openai-agents`, `adk` or `openhands`."""
