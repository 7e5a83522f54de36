"""How notebooks are compared: by their text, since pictures depend on the machine."""

_PICTURES = ("text/html", "image/svg+xml", "application/vnd.jupyter.widget-view+json")


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += _PICTURES
