name: bfkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - gymnasium>=1.2
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jupyterlab>=4.4
  - latex2mathml>=3.77
  - matplotlib-base>=3.9
  - mistune>=3.1
  - nbclient>=0.10
  - nbformat>=5.10
  - nbval>=0.11
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2
  - papermill>=2.6
  - pygments>=2.18
  - pyyaml>=6
  - safetensors>=0.4
  - scipy>=1.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - pip
  - pip:
      - --editable .
