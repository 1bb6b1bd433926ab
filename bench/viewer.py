"""What the HTML page costs. The peer in these rows is Perfetto's engine, on the trace's JSON."""

import os
import shutil
import statistics
import time
from pathlib import Path

from capture import FLOOD
from measure import GPUPROF, duration, median, run, show
from playwright.sync_api import Browser, Page, sync_playwright
from reading import event_count

FLOOD_SIZES = (40_000, 400_000, 4_000_000)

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


def time_to_redraw(browser: Browser, name: str) -> float:
    page, _ = open_timeline(browser, name)
    # Zoomed in once, there is room to pan.
    page.keyboard.press("w")
    page.evaluate(NEXT_FRAME)
    seconds = statistics.median(page.evaluate(TIME_REDRAW, (-1) ** i) for i in range(30))
    page.close()
    return float(seconds)


def flood_page(count: int) -> str:
    """One lane, in which every pixel has events."""
    run([GPUPROF, "profile", "-f", "-t", "nvtx", "-o", "flood", FLOOD, count])
    export("html", Path("flood.sqlite"), "flood.html")
    return "flood.html"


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
        whole = time_to_redraw(browser, "page.html")
        floods = [time_to_redraw(browser, flood_page(count)) for count in FLOOD_SIZES]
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
    show("Redraw of the whole run, without graphics hardware", duration(whole))
    sizes = ", ".join(f"{count:,}" for count in FLOOD_SIZES)
    show(
        f"Redraw of a lane of {sizes} ranges",
        ", ".join(f"{seconds * 1000:.1f} ms" for seconds in floods),
    )
