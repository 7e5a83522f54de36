"""A lesson as a student leaves it who has got everything right."""

import re

import nbformat

from tinyhybrid.course._exercise import Prediction
from tinyhybrid.course._registry import find

CHECK = re.compile(r'\bcheck\(\s*"([\w.]+)"')
GUESS = re.compile(r'(\bpredict\(\s*"([\w.]+)",[^\n]*?guess=)\.\.\.')
SOLUTION = re.compile(r"<details><summary>Show a solution.*?```python\n(.*?)```", re.DOTALL)


def with_guesses(source):
    def answered(match):
        answer = repr(find(match[2], Prediction).answer)
        return match[1] + (f"float({answer!r})" if answer.strip("-") in ("nan", "inf") else answer)

    return GUESS.sub(answered, source)


def solved(path):
    """Each folded solution takes the place of its blanks, two cells up. Each guess is right."""
    notebook = nbformat.read(path, as_version=4)
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            cell.source = with_guesses(cell.source)
        elif found := SOLUTION.search(cell.source):
            assert CHECK.search(notebook.cells[index - 1].source), cell.source
            notebook.cells[index - 2].source = found[1].rstrip()
    return notebook
