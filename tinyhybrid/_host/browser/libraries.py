"""Two libraries that have no WebAssembly wheel: Graphviz, and Pillow's libjpeg."""

from __future__ import annotations

from typing import Any

import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import JsException, to_js

from ..._core.errors import Error

_loaded: dict[str, Any] = {}
# jpeg-js is a CommonJS module.
_LOAD = """async folder => {
  const { instance } = await import(folder + "viz.js");
  const [module, script] = [{}, await (await fetch(folder + "jpeg.js")).text()];
  new Function("module", script)(module);
  return { graphviz: await instance(), jpeg: module.exports };
}"""


async def load() -> None:
    """JavaScript's builds of them load asynchronously, so it is done before the first cell."""
    _loaded.update((await run_js(_LOAD)(pyodide_js.lockfileBaseUrl)).as_py_json())


def run_dot(source: str, format: str) -> str:
    try:
        return _loaded["graphviz"].renderString(source, format=format)
    except JsException as error:
        raise Error(f"Graphviz failed ({error.message})") from None


def teach_pillow_jpeg() -> None:
    from PIL import Image, ImageFile

    class Decoder(ImageFile.PyDecoder):
        _pulls_fd = True

        def decode(self, buffer: Any) -> tuple[int, int]:
            assert self.fd is not None
            try:
                found = _loaded["jpeg"](to_js(self.fd.read()), useTArray=True, formatAsRGBA=False)
            except JsException as error:
                raise OSError(error.message) from None
            image = Image.frombytes("RGB", (found.width, found.height), found.data.to_bytes())
            self.set_as_raw(image.convert(self.mode).tobytes())
            return -1, 0

    Image.register_decoder("jpeg", Decoder)
