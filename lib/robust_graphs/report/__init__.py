"""Tables and plots drawn from records, and what the notebooks share."""
