"""Opens pages in headless Chromium, from a server on loopback, and says what is wrong with them."""

import functools
import html
import http.server
import json
import os
import re
import shutil
import subprocess
import threading

import pytest

WIDTHS = (320, 800, 1280)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--hide-scrollbars"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *["--no-sandbox"] * (os.geteuid() == 0),
]
# A page's script gives itself away by setting `ran`.
INSPECT = """<pre></pre><script>
onload = () => {
  const faults = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, view = frame.contentWindow, found = faults[frame.name] ??= [];
    const all = [...page.querySelectorAll("*")];
    page.querySelectorAll("details").forEach(one => one.open = true);
    if (all.some(one => one.getBoundingClientRect().right > view.innerWidth + 1)
        || page.documentElement.scrollWidth > view.innerWidth) found.push(`overflow at ${frame.width}`);
    if (view.ran) found.push("a script ran");
    if (page.scripts.length || all.some(one => one.getAttributeNames().some(name => name.startsWith("on"))))
      found.push("holds a script");
    const links = all.flatMap(one => ["src", "href"].map(name => one.getAttribute(name))).filter(Boolean);
    if (view.performance.getEntriesByType("resource").length || links.some(one => !/^(data:|#)/.test(one)))
      found.push("outside resource");
    if (links.some(one => one[0] == "#" && !page.getElementById(one.slice(1)))) found.push("dead link");
    if (!page.images.length || [...page.images].some(one => !one.naturalWidth)) found.push("no picture");
  }
  document.querySelector("pre").textContent = JSON.stringify(faults);
};
</script>"""


def faults_of(pages, folder):
    """`pages` is name -> HTML. Returns name -> a set of faults."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    for name, page in pages.items():
        (folder / f"{name}.html").write_text(page, "utf-8")
    frames = (
        f"<iframe name={name} src={name}.html width={one}></iframe>" for name in pages for one in WIDTHS
    )
    (folder / "index.html").write_text("".join([INSPECT, *frames]))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        command = [chromium, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom", address]
        try:
            dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
        finally:
            server.shutdown()
    found = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))
    return {name: set(faults) for name, faults in found.items()}
