"""An engine's cases, model and history, and how they change."""
