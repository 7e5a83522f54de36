"""All that differs in a browser, where Python is Pyodide and the notebook is JupyterLite."""
