"""What the HTML page costs. The peer in these rows is Perfetto's engine, on the trace's JSON."""

import os
import shutil
import statistics
import time
from pathlib import Path

from measure import GPUPROF, duration, median, run, show
from playwright.sync_api import Browser, Page, sync_playwright
from reading import event_count

# Resolves once the frame that follows has been drawn.
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"

# Pans by a pixel, and times the page's drawing between two callbacks of the same frame. Reading a
# pixel back makes the browser finish what it had only queued.
TIME_REDRAW = """(direction) => new Promise((done) => {
  const canvas = document.querySelector(".tracks canvas");
  let start;
  requestAnimationFrame(() => (start = performance.now()));
  canvas.dispatchEvent(new WheelEvent("wheel", { deltaX: direction }));
  requestAnimationFrame(() => {
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
    done((performance.now() - start) / 1000);
  });
})"""


def export(kind: str, trace: Path, name: str) -> float:
    return run([GPUPROF, "export", "--type", kind, "-f", "-o", name, trace]).seconds


def open_timeline(browser: Browser, name: str) -> tuple[Page, float]:
    """The page, and the time from asking for it until the whole run is drawn."""
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    start = time.perf_counter()
    page.goto(f"{Path(name).resolve().as_uri()}#tab=timeline", wait_until="commit")
    page.wait_for_selector(".tracks canvas[width]")
    page.evaluate(NEXT_FRAME)
    return page, time.perf_counter() - start


def time_to_open(browser: Browser, name: str) -> float:
    page, seconds = open_timeline(browser, name)
    page.close()
    return seconds


def time_to_redraw(page: Page) -> float:
    return float(statistics.median(page.evaluate(TIME_REDRAW, (-1) ** i) for i in range(30)))


def viewer(trace: Path, perfetto: Path | None) -> None:
    events = event_count(trace)
    writing = median(lambda: export("html", trace, "page.html"), 3)
    export("json", trace, "page.json")
    ours, theirs = os.path.getsize("page.html"), os.path.getsize("page.json")
    show(
        f"HTML page of {events:,} events",
        f"{ours / 1e6:.1f} MB in {duration(writing)}",
        f"JSON: {theirs / 1e6:.0f} MB",
        theirs / ours,
    )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opening = median(lambda: time_to_open(browser, "page.html"), 5)
        page, _ = open_timeline(browser, "page.html")
        redraws = []
        # Each view holds about a tenth of the events of the one before. W zooms in by 1.3.
        for presses in (1, 9, 9):
            for _ in range(presses):
                page.keyboard.press("w")
            page.evaluate(NEXT_FRAME)
            redraws.append(duration(time_to_redraw(page)))
        browser.close()

    if perfetto is None:
        show("Page drawn and usable", duration(opening))
    else:
        peer = median(lambda: run([perfetto, "page.json", "SELECT 1"]).seconds, 3)
        show(
            "Page drawn and usable",
            duration(opening),
            f"Perfetto: {duration(peer)}",
            peer / opening,
        )
    show("Redraw of most of the run, of a tenth and of a hundredth", ", ".join(redraws))
