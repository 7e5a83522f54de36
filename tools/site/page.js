// What the site adds to JupyterLite's page: progress, the tour, and clicks during a running cell.
(() => {
  const TOUR = "notebooks/00-tour.ipynb";
  const clicks = new BroadcastChannel("tinyhybrid-clicks"); // see `_host/browser/kernel.py`

  const notice = Object.assign(document.createElement("div"), { id: "th-loading", role: "status" });
  const [words, bar] = ["div", "progress"].map((tag) => document.createElement(tag));
  notice.append(words, bar);
  bar.style.width = "100%";
  notice.style.cssText = `position:fixed;z-index:2000;right:24px;bottom:40px;width:300px;
    padding:12px 16px;border:1px solid #8888;border-radius:6px;font:14px system-ui,sans-serif;
    overflow-wrap:anywhere;color:var(--jp-ui-font-color1,#222);background:var(--jp-layout-color1,#fff)`;
  let isLasting = false;

  function say(text, share) {
    if (isLasting) return;
    words.textContent = text;
    share < 1 ? (bar.value = share) : bar.removeAttribute("value");
    if (!notice.isConnected) document.documentElement.append(notice);
  }

  function warn(text) {
    say(`${text} (Click to close.)`);
    bar.hidden = isLasting = true;
    notice.onclick = () => (notice.remove(), (bar.hidden = isLasting = false));
  }

  const done = () => isLasting || notice.remove();

  window.Worker = class extends Worker {
    constructor(...given) {
      super(...given);
      this.addEventListener("message", ({ data }) => data?.loading && showLoading(data.loading));
    }
  };

  function showLoading({ loaded, total, failed }) {
    const megabytes = (bytes) => Math.round(bytes / 1e6);
    if (failed) warn(`Python could not fetch ${failed}. Check the connection, and reload.`);
    else if (loaded < total)
      say(`Loading Python: ${megabytes(loaded)} of ${megabytes(total)} MB`, loaded / total);
    else if (loaded === total) say("Starting Python…");
  }

  function relay(_, { direction, msg }) {
    if (direction === "send" && msg.header.msg_type === "comm_msg") clicks.postMessage(msg);
    if (direction === "recv" && msg.header.msg_type === "kernel_info_reply") done();
  }

  const followKernel = (context) => context.session?.kernel?.anyMessage.connect(relay);

  function follow({ sessionContext }) {
    sessionContext?.kernelChanged.connect(followKernel);
    if (sessionContext) followKernel(sessionContext);
  }

  async function start(app) {
    const followAll = () => [...app.shell.widgets("main")].forEach(follow);
    app.shell.layoutModified.connect(followAll);
    await app.restored;
    done();
    if (!isSecureContext) warn("This site is not on https, so Python cannot see your files.");
    const isEmpty = ![...app.shell.widgets("main")].some((widget) => widget.context);
    if (isEmpty && !new URLSearchParams(location.search).has("path"))
      await app.commands.execute("filebrowser:open-path", { path: TOUR });
    followAll();
  }

  say("Loading the course…");
  const waiting = setInterval(() => {
    if (window.jupyterapp) (clearInterval(waiting), start(window.jupyterapp));
  }, 50);
})();
