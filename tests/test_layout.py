import re
import subprocess
import sys
from pathlib import Path

import robust_graphs

PACKAGE = Path(robust_graphs.__file__).parent
LAYERS = [
    "cli",
    "report",
    "experiments",
    "fewshot",
    "encoders",
    "attacks",
    "structure",
    "nn",
    "data",
]


def test_imports_point_only_down():
    modules = list(PACKAGE.glob("*/*.py"))
    assert {path.parent.name for path in modules} == set(LAYERS)
    for path in modules:
        imported = set(re.findall(r"(?:from|import) robust_graphs\.(\w+)", path.read_text("utf-8")))
        assert imported <= set(LAYERS[LAYERS.index(path.parent.name) :]), path


def test_the_runner_starts_without_torch():
    script = "import sys, robust_graphs.cli.execution; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
