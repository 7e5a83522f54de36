# Builds the course as a web site, tries it in a browser, and publishes it on GitHub Pages.
# It has never been run. First set Settings > Pages > Source to "GitHub Actions".
name: Site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: site

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: PATH="$PATH:$CONDA/bin" python run.py site  # the runner comes with conda
      - run: python run.py setup
      - run: .venv/bin/playwright install --with-deps chromium
      - run: .venv/bin/python -m pytest tests/site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: dist/site

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
