#!/usr/bin/env bash
# Install a wheel of this checkout, or the given pip requirement, in a new environment, and use it
# from another folder: the library, the command and a notebook.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
unset PYTHONPATH
export PATH="$work/env/bin:$PATH" ROBUST_GRAPHS_CACHE="$work/cache"
if [ $# -eq 0 ]; then
  # From a copy, as setuptools would leave a build folder behind and reuse its stale files.
  mkdir source
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C source -x
  pip wheel --quiet --no-deps --wheel-dir dist ./source
  rm -r source
  set -- dist/*.whl
fi
pip install --quiet --no-compile -c "$checkout/constraints.txt" "$1"

python -c 'import robust_graphs as rg; assert "site-packages" in rg.__file__; print(rg.encoding_tree(rg.load("cora")))'
printf 'source,target\nann,bo\nbo,cy\ncy,di\ndi,ed\ned,flo\n' >edges.csv
printf 'id,side\nann,left\nbo,left\ncy,\ndi,\ned,right\nflo,right\n' >nodes.csv
robust-graphs predict edges.csv --nodes nodes.csv --label side
grep -q '^cy,left' predictions.csv
robust-graphs notebooks .
test -s figures/paper/records/rgib_table_2.csv
test -s env/lib/*/site-packages/robust_graphs/cli/audit.css
robust-graphs run --profile smoke --only 00
