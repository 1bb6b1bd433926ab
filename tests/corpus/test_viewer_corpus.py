"""The HTML page of real traces."""

import pytest
from browser import assert_same_rows, expect
from harness import report
from kit import NSYS_TRACES, needs_kit, unpack

pytestmark = needs_kit


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "mpi-8gpu-overlap" else pytest.mark.full)
        for name in NSYS_TRACES
    ],
)
def test_every_part_of_the_page_opens(viewer, name):
    trace = unpack(name)
    page = viewer.export(trace)
    for index in range(page.locator(".page .finding").count()):
        page.locator(".page .finding h3").nth(index).click()
        expect(page.locator(".banner .rank")).to_have_text(str(index + 1))
        page.keyboard.press("m")
        expect(page.locator(".inspector .time-bar").first).to_be_visible()
        page.keyboard.press("1")
    page.keyboard.press("3")
    for title in page.locator(".menu button").all_text_contents():
        viewer.sheet(title)
        if title == "Kernels":
            assert_same_rows(viewer.rows(), report("cuda_gpu_kern_sum", trace)[:200])
