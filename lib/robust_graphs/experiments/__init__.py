"""Splits, threat models, tasks, profiles and the sweep that turns them into records."""
