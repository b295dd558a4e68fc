"""What two shortcuts cost in accuracy: training in bf16, and training on parts of a graph."""

import robust_graphs as rg
from common import describe_machine, report


def cell(runs):
    return (
        f"{runs.value.mean():.1f} ± {runs.value.std():.1f}"
        if len(runs) > 1
        else f"{runs.value.item():.1f}"
    )


def precision_rows():
    graph, formats = rg.load("cora"), ("bf16", "fp32")
    for name in ("dgi", "sa2gfm"):
        models = {p: rg.classifier(name, precision=p) for p in formats}
        runs = rg.evaluate(graph, models, seeds=5, sources=[], jobs=1).query("scored == 'queries'")
        yield f"{name}, 5-shot", *(cell(runs[runs.variant == p]) for p in formats)
    models = {p: rg.encoder("rgib", precision=p) for p in formats}
    runs = rg.evaluate_encoders(graph, models, seeds=1, jobs=1).query("metric == 'accuracy'")
    for threat, own in runs.groupby("threat"):
        yield f"rgib, {threat}", *(cell(own[own.variant == p]) for p in formats)


def part_rows():
    """Cut PubMed into nine parts, as ogbn-arXiv is."""
    graph, sizes = rg.load("pubmed"), {"whole": 20_000, "parts": 2_200}
    for name in ("dgi", "rgib"):
        models = {k: rg.encoder(name, dataset="pubmed", max_nodes=n) for k, n in sizes.items()}
        runs = rg.evaluate_encoders(graph, models, ["clean"], seeds=1, jobs=1)
        for metric, own in runs.groupby("metric"):
            yield f"{name}, {metric}", *(cell(own[own.variant == k]) for k in sizes)


if __name__ == "__main__":
    describe_machine()
    report(["Cora", "bf16", "fp32"], precision_rows())
    report(["PubMed, clean", "Whole", "Nine parts"], part_rows())
