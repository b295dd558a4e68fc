"""The encoding tree, its prompts and feature alignment (SA²GFM Eq. 1 and 2)."""
