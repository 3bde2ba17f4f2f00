"""How fluid the console is on a large grid, in headless Chromium with no GPU.

Usage: python benchmarks/console.py [GRID]
"""

import logging
import sys
from pathlib import Path
from time import perf_counter

import numpy as np

from eneros_llm import Site

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))

from clients.browser import Console, launched
from clients.serving import serving

TARGET_MS = 50
"""For the 95th percentile of frame times."""

_RECORD = """() => {
  const times = (window.frameTimes = []);
  let last;
  const tick = (now) => {
    if (last) times.push(now - last);
    last = now;
    if (window.frameTimes === times) requestAnimationFrame(tick);
  };
  requestAnimationFrame(tick);
}"""
_REPAINT = """() => Array.from({ length: 10 }, () => {
  const began = performance.now();
  for (const value of ["names", "readings"]) {
    const labels = document.getElementById("labels");
    labels.value = value;
    labels.dispatchEvent(new Event("change"));
    document.querySelector("#map canvas").getContext("2d").getImageData(0, 0, 1, 1);
  }
  return (performance.now() - began) / 2;
})"""


def pan(console: Console) -> None:
    mouse = console.page.mouse
    for start, end in ((300, 500), (500, 300)) * 3:
        mouse.move(start, 350)
        mouse.down()
        mouse.move(end, 350, steps=30)
        mouse.up()


def zoom(console: Console) -> None:
    for button in ["zoom-in"] * 6 + ["zoom-out"] * 6:
        console[button].click()
        console.page.wait_for_timeout(350)


def hover(console: Console) -> None:
    console.page.mouse.move(200, 200)
    console.page.mouse.move(700, 550, steps=120)


def main(grid: str = "case2869pegase") -> int:
    logging.disable(logging.WARNING)
    with launched("chromium") as browser, serving(Site.open(grid=grid)) as served:
        console = Console(browser, served.url)
        for visit in ("first", "second"):
            console.page.goto("about:blank")
            began = perf_counter()
            console.page.goto(served.link)
            console.page.wait_for_selector("#map canvas", timeout=120_000)
            print(f"{grid}, {visit} visit: a picture after {perf_counter() - began:.1f} s")
        worst = 0.0
        for gesture in (hover, zoom, pan):
            console.page.evaluate(_RECORD)
            gesture(console)
            p50, p95, most = np.percentile(console.page.evaluate("frameTimes"), [50, 95, 100])
            print(f"{gesture.__name__}: frames p50 {p50:.0f}, p95 {p95:.0f}, longest {most:.0f} ms")
            worst = max(worst, p95)
        console["fit"].click()
        console.page.wait_for_timeout(1000)
        print(f"painting the whole grid: {np.median(console.page.evaluate(_REPAINT)):.0f} ms")
    return int(worst > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
