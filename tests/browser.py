"""Opens the viewer's pages in headless Chromium, and works them as a reader would."""

import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import gpuprof
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def viewer(chromium):
    """Any test fails if its page logs anything, throws, opens a dialog or asks for another file."""
    context = chromium.new_context(viewport={"width": 1300, "height": 900}, offline=True)
    made = Viewer(context.new_page())
    yield made
    context.close()
    assert made.problems == []


class Viewer:
    def __init__(self, page):
        self.page = page
        self.url = None
        self.problems = []
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.split("#")[0] == self.url
            or self.problems.append(request.url),
        )

    def load(self, path, fragment=""):
        self.url = Path(path).resolve().as_uri()
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}#{fragment}")
        return self.page

    def export(self, *words, fragment=""):
        gpuprof("export", "--type", "html", "-f", "-o", "t.html", *words)
        self.load("t.html", fragment).wait_for_selector("main")
        self.settle()
        return self.page

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def state(self):
        """The fragment, once the page has had its time to save it. Timers fire in order."""
        address = self.page.evaluate(
            "new Promise((done) => setTimeout(() => done(location.href), 160))"
        )
        return dict(parse_qsl(urlsplit(address).fragment))

    def view(self):
        return tuple(map(int, self.state()["view"].split("_")))

    def label(self, name):
        return self.page.locator(
            ".tracks .label", has=self.page.get_by_text(name, exact=True)
        ).first

    def point(self, track, time):
        """Where a moment is, in a track's first lane."""
        start, end = self.view()
        canvas = self.page.locator(".tracks canvas").bounding_box()
        x = canvas["x"] + canvas["width"] * (time - start) / (end - start)
        return x, self.label(track).bounding_box()["y"] + 12

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def pixels(self, x, y, width=1, height=1):
        """The colours in a rectangle of the tracks, as #rrggbb; None where they are see-through."""
        self.settle()
        canvas = self.page.locator(".tracks canvas")
        corner = canvas.bounding_box()
        # From a copy, since the browser warns of repeated reads from one canvas.
        data = canvas.evaluate(
            """(canvas, area) => {
              const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
              copy.drawImage(canvas, 0, 0);
              return [...copy.getImageData(...area).data];
            }""",
            [int(x - corner["x"]), int(y - corner["y"]), width, height],
        )
        return [
            "#" + bytes(data[i : i + 3]).hex() if data[i + 3] == 255 else None
            for i in range(0, len(data), 4)
        ]

    def color(self, name):
        return self.page.evaluate(
            "(name) => getComputedStyle(document.body).getPropertyValue(name).trim()", f"--{name}"
        )

    def facts(self):
        self.page.wait_for_selector(".inspector dl")
        return dict(
            zip(
                *(
                    self.page.locator(f".inspector {tag}").all_text_contents()
                    for tag in ("dt", "dd")
                ),
                strict=True,
            )
        )

    def sheet(self, title):
        self.page.get_by_role("tab", name="Tables").click()
        self.page.locator(".menu").get_by_role("button", name=title, exact=True).click()
        expect(self.page.locator(".sheet h2")).to_have_text(title)

    def rows(self, within=".sheet"):
        """A table's exact numbers and full names, by column."""
        return self.page.locator(f"{within} table").first.evaluate(
            """(table) => [...table.tBodies[0].rows].map((row) => Object.fromEntries(
              [...row.cells].map((cell, i) => [table.rows[0].cells[i].textContent,
                cell.dataset.value ? Number(cell.dataset.value) : cell.title])))"""
        )


def assert_same_rows(shown, printed):
    """`printed` is from `gpuprof stats -f json`, whose keys have units and whose numbers are rounded."""
    assert len(shown) == len(printed) > 0
    for row, wanted in zip(shown, printed, strict=True):
        for column, value in row.items():
            if f"{column} (MB)" in wanted or f"{column} (MB/s)" in wanted:
                other = wanted.get(f"{column} (MB)", wanted.get(f"{column} (MB/s)"))
                assert value / 1e6 == pytest.approx(other, abs=0.00051), column
                continue
            other = wanted[column if column in wanted else f"{column} (ns)"]
            assert value == (
                "" if other is None else pytest.approx(other, abs=0.051, rel=0)
            ), column
