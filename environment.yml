name: robust-graphs
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - pytorch_geometric>=2.7
  - transformers>=5
  - filelock
  - ipykernel
  - ipywidgets
  - jinja2
  - joblib
  - jupyterlab
  - matplotlib-base
  - networkx
  - numba
  - numpy<2.5  # DeepRobust still calls np.row_stack
  - ogb
  - openpyxl
  - pandas
  - papermill
  - platformdirs
  - psutil
  - pyarrow
  - python-xxhash
  - safetensors
  - scikit-learn
  - scipy
  - seaborn-base
  - threadpoolctl
  - tqdm
  - umap-learn
  # What DeepRobust declares, so that pip fetches nothing else for it.
  - gensim
  - scikit-image
  - tensorboardx
  - texttable
  - torchvision
  # Tests.
  - distributed
  - pytest
  - pytest-xdist
  - pip
  - pip:
      - deeprobust==0.2.11
      - -e .
