"""How much of each experiment a notebook runs."""

PROFILES = {
    "smoke": "every notebook and code path, on tiny subgraphs with a small text model",
    "quick": "every notebook on the bundled graphs with BERT; a live slice of each table",
    "paper": "every cell of every table",
}

# What the smoke profile sets on each model that has the setting. Its numbers mean nothing.
SMOKE_SETTINGS = {
    "epochs": 3,
    "pretrain_epochs": 3,
    "width": 16,
    "text_model": "sentence-transformers/all-MiniLM-L6-v2",
}
