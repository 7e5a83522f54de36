# IPython runs this in the student's namespace, so it leaves no name behind.
__import__("importlib").import_module("tinyhybrid._host.browser.kernel").start()
