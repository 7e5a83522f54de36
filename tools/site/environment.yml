# The tools that build the site. Python is of Pyodide's minor version, since its headers are used.
channels: [conda-forge, nodefaults]
dependencies:
  - emscripten=4.0.9
  - python=3.14
  - pip
  - pip:
      - anywidget==0.11.0
      - cython~=3.2
      - jupyter-server
      - jupyterlab-widgets==3.0.17
      - jupyterlite-core==0.8.8
      - jupyterlite-pyodide-kernel==0.8.8
      - meson~=1.10
      - ninja
