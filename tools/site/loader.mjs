// The kernel's worker loads Pyodide through this, which reports progress and limits memory.
export { loadPyodide } from "./pyodide.mjs";

const [fetchUncounted, total] = [self.fetch.bind(self), TOTAL_BYTES];
let loaded = 0;

async function count(response) {
  const reader = response.body.getReader();
  for (let piece; !(piece = await reader.read()).done; )
    self.postMessage({ loading: { loaded: (loaded += piece.value.length), total } });
}

self.fetch = async (address, options) => {
  if (!/\.(wasm|zip|whl)$/.test(address)) return fetchUncounted(address, options);
  const failed = () => self.postMessage({ loading: { failed: `${address}`.split("/").pop() } });
  try {
    const response = await fetchUncounted(address, options);
    response.ok ? count(response.clone()).catch(failed) : failed();
    return response;
  } catch (error) {
    failed();
    throw error;
  }
};

// Pyodide would grow to 4 GiB, and a small laptop would end the tab first. A refusal is a MemoryError.
const [grow, PAGE, MOST_BYTES] = [WebAssembly.Memory.prototype.grow, 2 ** 16, 2 ** 31];
WebAssembly.Memory.prototype.grow = function (pages) {
  if (this.buffer.byteLength + pages * PAGE > MOST_BYTES) throw new RangeError("out of memory");
  return grow.call(this, pages);
};
