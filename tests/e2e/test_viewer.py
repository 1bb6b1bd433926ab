"""The HTML page, in a real browser."""

import base64
import json
import os
import random
from pathlib import Path

import made_up_runs
import pytest
import simulated_cuda
from browser import assert_same_rows, expect
from harness import BUILD, FIXTURE, SCENARIO, error_of, gpuprof, profile, report, wait_until

US = 1000
STEPS = 12
GEMM = "void gemm<float>(float const*, int)"
MARKUP = "</script><img src=x onerror=alert()><!--"


def span(category, name, start, duration, **args):
    if category in ("kernel", "gpu_memcpy"):
        args.update(device=0, stream=7, context=1)
    return dict(ph="X", cat=category, name=name, pid=5, tid=5, ts=start, dur=duration, args=args)


def write_trace(path, events, rank=0, gpu="Test GPU"):
    document = {
        "schemaVersion": 1,
        "distributedInfo": {"rank": rank},
        "deviceProperties": [{"id": 0, "name": gpu}],
        "traceEvents": events,
    }
    Path(path).write_text(json.dumps(document))
    return path


def training(path="t.json", kernel=GEMM, region="load data", slowdown=1, **options):
    """Steps of 10 ms. The GPU waits for the first 6 ms of each, and for longer in the eighth."""
    events = []
    for step in range(STEPS):
        t, id = 10_000 * step, 3 * step
        late = 500 if step == 7 else 0
        events += [
            span("user_annotation", f"step {step}", t, 10_000),
            span("user_annotation", region, t, 6000 + late),
            span("cuda_runtime", "cudaMemcpyAsync", t + 6010 + late, 10, correlation=id + 1),
            span(
                "gpu_memcpy",
                "Memcpy HtoD (Pinned -> Device)",
                t + 6030 + late,
                100,
                correlation=id + 1,
                bytes=10**6,
            ),
            span("user_annotation", "forward", t + 6600, 1000),
            span("cuda_runtime", "cudaLaunchKernel", t + 6700, 200, correlation=id + 2),
            span(
                "kernel",
                kernel,
                t + 7000,
                slowdown * (1000 + step),
                correlation=id + 2,
                grid=[8, 2, 1],
            ),
            span("cuda_runtime", "cudaLaunchKernel", t + 7100, 20, correlation=id + 3),
            span("kernel", "relu", t + 9100, 800, correlation=id + 3),
        ]
    return write_trace(path, events, **options)


def analyze(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def test_the_overview_says_what_analyze_says_and_leads_to_the_evidence(viewer):
    page = viewer.export(training())
    wanted = analyze("t.json")
    (gpu,), finding = wanted["gpus"], wanted["findings"][0]
    lead, rest = page.locator(".verdict > *").all_text_contents()
    assert (lead, rest) == (wanted["verdict"], wanted["outlook"])
    bar = page.locator(".time-bar > div").evaluate_all(
        "(parts) => parts.map((part) => [part.dataset.paint, Number(part.dataset.value)])"
    )
    assert dict(bar) == {
        key: time for key, time in (gpu["busy_by_kind"] | gpu["idle_by_cause"]).items() if time
    }
    assert [(row["Name"], row["Total"]) for row in viewer.rows(".page")] == [
        (kernel["name"], kernel["total_ns"]) for kernel in wanted["hot_kernels"]
    ]
    expect(page.locator(".finding").first).to_contain_text(finding["evidence"])

    page.locator(".finding .reasons").first.click()
    expect(page.locator(".banner")).to_be_visible()
    page.keyboard.press("1")
    page.locator(".finding h3").first.click()
    expect(page.locator(".banner")).to_contain_text(finding["advice"])
    start, end = viewer.view()
    example = finding["example"]
    assert start < example["start_ns"] < example["end_ns"] < end < start + gpu["span_ns"] / 3
    page.mouse.move(*viewer.point("GPU 0, rank 0", (example["start_ns"] + example["end_ns"]) / 2))
    expect(page.get_by_role("tooltip")).to_contain_text('host working in "load data"')
    page.go_back()
    expect(page.locator(".verdict")).to_be_visible()


def test_the_overview_offers_the_first_ncu_command(viewer):
    page = viewer.export(training(kernel=f"ncclKernel{MARKUP.replace(' ', '_')}"))
    first, second = analyze("t.json")["hot_kernels"]
    expect(page.locator(".ncu")).to_contain_text(first["ncu_notes"][0])
    page.get_by_text("Look inside relu").click()
    expect(page.locator(".ncu code")).to_have_text(second["ncu"])
    expect(page.locator(".ncu")).to_contain_text("perhaps another launch")


def test_a_long_registered_string_is_shown_whole_in_each_range(viewer):
    text = MARKUP + '$& "x" ' * 100 + "end"
    profile("-t", "nvtx", BUILD / "tests/nvtx_features", "registered", 3, text)
    page = viewer.export("t.sqlite", fragment="tab=timeline")
    page.keyboard.press("/")
    page.keyboard.type("thunk")
    for step in range(3):
        page.keyboard.press("Enter")
        expect(page.locator(".inspector")).to_contain_text(f'"step":{step}')
        assert json.loads(viewer.facts()["Data"])["HLO"] == text


def test_a_kernel_shows_its_details_its_regions_and_an_arrow_from_its_launch(viewer):
    page = viewer.export(training(), fragment=f"tab=timeline&view={30_000 * US}_{40_000 * US}")
    wanted = [row for row in report("cuda_gpu_trace", "t.json") if row["Name"] == GEMM][3]
    kernel = viewer.point("Stream 7", wanted["Start (ns)"] + 500 * US)
    launch = viewer.point("CUDA calls", 36_800 * US)
    between = (launch[0] - 20, kernel[1] + 30, 80, 1)
    before = viewer.pixels(*between)

    page.mouse.click(*kernel)
    facts = viewer.facts()
    assert facts["Duration"] == f"1.00 ms {wanted['Duration (ns)']:,} ns"
    assert facts["Start"] == f"{wanted['Start (ns)'] / 1e6:.6f} ms"
    assert (facts["Correlation id"], facts["Grid"]) == (str(wanted["CorrId"]), "8 × 2 × 1")
    assert (facts["Full name"], facts["Regions"]) == (GEMM, "step 3 › forward")
    assert facts["Call to start"] == "300 µs 300,000 ns"
    assert viewer.pixels(*between) != before

    page.locator(".inspector").get_by_role("button", name="cudaLaunchKernel").click()
    expect(page.locator(".inspector h2")).to_have_text("cudaLaunchKernel")
    assert viewer.facts()["Correlation id"] == str(wanted["CorrId"])
    page.keyboard.press("ArrowRight")
    expect(page.locator(".inspector")).to_contain_text("relu")
    page.keyboard.press("Escape")
    expect(page.locator(".inspector")).to_be_hidden()


def test_zoom_and_pan_by_wheel_drag_keys_and_minimap(viewer):
    page = viewer.export(training(), fragment=f"tab=timeline&view={40_000 * US}_{80_000 * US}")
    x, y = viewer.point("Stream 7", 50_000 * US)
    page.mouse.move(x, y)
    page.mouse.wheel(0, -300)
    page.wait_for_url(lambda url: f"view={40_000 * US}" not in url)
    start, end = viewer.view()
    assert end - start < 20_000 * US
    assert viewer.point("Stream 7", 50_000 * US)[0] == pytest.approx(x, abs=2)

    viewer.drag((x, y), (x + 100, y))
    assert viewer.point("Stream 7", 50_000 * US)[0] == pytest.approx(x + 100, abs=2)
    before = viewer.view()
    page.keyboard.press("d")
    assert viewer.view()[0] > before[0]
    page.keyboard.type("aw")
    assert before[0] < viewer.view()[0] < viewer.view()[1] < before[1]
    page.keyboard.press("s")
    assert viewer.view() == pytest.approx(before, abs=2)

    page.locator(".minimap").click()
    assert sum(viewer.view()) / 2 == pytest.approx(60_000 * US, rel=0.01)
    page.keyboard.press("0")
    assert viewer.view()[0] <= 0 and viewer.view()[1] >= 120_000 * US


def test_kernels_have_their_classes_colour_and_the_critical_path_lights_up(viewer):
    gpu = simulated_cuda.Program()
    for _ in gpu.steps(3):
        gpu.kernel("ampere_sgemm_128x64_nn", 1000, blocks=50)
        gpu.kernel("relu", 800, stream=13, blocks=50)
        gpu.sync()
    page = viewer.export(gpu.save(), fragment="tab=timeline&view=1000000_4000000")

    def colors():
        points = [viewer.point(f"Stream {stream}", 1700 * US) for stream in (7, 13)]
        return [viewer.pixels(x, y - 6)[0] for x, y in points]

    assert colors() == [viewer.color("gemm"), viewer.color("elementwise")]
    expect(page.locator(".legend")).to_contain_text("gemm")
    page.get_by_role("button", name="Critical path").click()
    assert colors() == [viewer.color("gemm"), viewer.color("dimmed")]


def test_search_steps_through_the_matches_and_the_fragment_keeps_the_view(viewer):
    page = viewer.export(training(), fragment="tab=timeline")
    page.keyboard.type("/GEMM")
    expect(page.locator(".matches")).to_have_text(f"{STEPS} found")
    for key, place in [("Enter", 1), ("Enter", 2), ("Shift+Enter", 1), ("Shift+Enter", STEPS)]:
        page.keyboard.press(key)
        expect(page.locator(".matches")).to_have_text(f"{place} of {STEPS}")
        expect(page.locator(".inspector")).to_contain_text(f"step {place - 1} ›")
    page.keyboard.press("Escape")
    page.keyboard.type("nww")
    expect(page.locator(".matches")).to_have_text(f"1 of {STEPS}")
    viewer.label("GPU 0, rank 0").click()
    expect(viewer.label("Stream 7")).to_be_hidden()
    page.get_by_label("Switch theme").click()

    state, scale = viewer.state(), page.inner_text(".scale")
    assert state.keys() == {"tab", "theme", "view", "box", "search", "toggled"}
    viewer.load("t.html", page.url.split("#")[1])
    expect(page.locator(".inspector")).to_contain_text("step 0 ›")
    expect(page.locator(".matches")).to_have_text(f"1 of {STEPS}")
    assert (page.inner_text(".scale"), page.get_attribute("html", "data-theme")) == (scale, "dark")
    expect(viewer.label("Stream 7")).to_be_hidden()


def test_a_measured_span_agrees_with_stats_on_that_selection(viewer):
    page = viewer.export(training(), fragment=f"tab=timeline&view=0_{100_000 * US}")
    page.keyboard.down("Shift")
    viewer.drag(viewer.point("Stream 7", 22_000 * US), viewer.point("Stream 7", 53_000 * US))
    flags = viewer.facts()["To select it"].split()
    shown = {row["Name"]: (row["Count"], row["Time in span"]) for row in viewer.rows(".inspector")}
    for name, count in [("cuda_gpu_kern_sum", "Instances"), ("cuda_api_sum", "Num Calls")]:
        for row in report(name, *flags, "t.json"):
            assert shown[row["Name"]] == (row[count], row["Total Time (ns)"])
    assert shown[GEMM][0] == 3
    compute = page.get_attribute(".inspector [data-paint=compute]", "data-value")
    assert int(compute) == shown[GEMM][1] + shown["relu"][1]


def test_tables_hold_what_stats_prints_and_sort_filter_and_link(viewer):
    page = viewer.export(training())
    for title, name in [
        ("Copies and memsets by size", "cuda_gpu_mem_size_sum"),
        ("CUDA calls", "cuda_api_sum"),
        ("NVTX ranges", "nvtx_sum"),
        ("Kernels", "cuda_gpu_kern_sum"),
    ]:
        viewer.sheet(title)
        assert_same_rows(viewer.rows(), report(name, "t.json"))

    def names():
        return [row["Name"] for row in viewer.rows()]

    for wanted in [GEMM, "relu"], ["relu", GEMM]:
        page.locator(".sheet").get_by_role("button", name="Total Time").click()
        assert names() == wanted
    page.get_by_label("Filter").fill("REL")
    assert names() == ["relu"]
    page.locator(".sheet").get_by_role("button", name="relu").click()
    expect(page.locator(".matches")).to_have_text(f"1 of {STEPS}")

    viewer.sheet("GPU work by region")
    assert_same_rows(viewer.rows(), report("regions", "--fold-numbers", "t.json"))
    page.locator("button.twisty").first.click()
    assert "forward" not in names()
    page.get_by_label("Filter").fill("forw")
    assert names() == ["step #", "forward"]

    viewer.sheet("All events")
    starts = [row["Start"] for row in viewer.rows()]
    assert len(starts) == 9 * STEPS and starts == sorted(starts)
    page.locator(".sheet").get_by_role("button", name="step 9").click()
    expect(page.locator(".inspector h2")).to_have_text("step 9")
    page.keyboard.press("m")
    viewer.sheet("Events in view")
    assert len(names()) == 9 and "step 9" in names()


def test_names_stay_text(viewer):
    path = training("<img src=x onerror=alert(2)>.json", MARKUP, MARKUP + " data", gpu=MARKUP)
    page = viewer.export(path)
    assert b"onerror" not in Path("t.html").read_bytes()
    expect(page.locator(".verdict")).to_contain_text(MARKUP)
    assert page.title().startswith(path)
    page.keyboard.type("20/onerror\n")
    expect(page.locator(".inspector h2")).to_have_text(MARKUP + " data")
    page.mouse.move(*viewer.point("NVTX", 3000 * US))
    for title in "Kernels", "GPU work by region", "All events":
        viewer.sheet(title)
        assert any(MARKUP in row["Name"] for row in viewer.rows())
    assert page.locator("img").count() == 0

    gpuprof("diff", "-f", "html", "-o", "diff.html", training(), path)
    viewer.load("diff.html")
    expect(page.locator("table").first).to_contain_text("onerror=alert()")
    assert page.locator("img").count() == 0


def test_diff(viewer):
    paths = training("a.json"), training("b.json", slowdown=2)
    Path("diff.html").write_text(gpuprof("diff", "-f", "html", *paths).stdout)
    page = viewer.load("diff.html")
    found = json.loads(gpuprof("diff", "-f", "json", *paths).stdout)
    expect(page.locator("h1")).to_contain_text("It is the same")
    expect(page.locator(".summary")).to_contain_text("gemm<float> grew from 12.1 ms to 24.1 ms")
    base, new = (bar.bounding_box()["width"] for bar in page.locator("[data-paint=compute]").all())
    assert new / base == pytest.approx((24.1 + 10.8) / (12.1 + 10.8), rel=0.02)
    assert [(row["Name"], row["Base"], row["New"]) for row in viewer.rows(".page")] == [
        (change["name"], change["base_ns"], change["new_ns"]) for change in found["changes"]
    ]


def test_the_waterfall_and_the_steps_of_a_diff(viewer):
    paths = made_up_runs.training("a.json"), made_up_runs.training("b.json", load=1000, gemm=800)
    gpuprof("diff", "-f", "html", "-o", "diff.html", *paths)
    page = viewer.load("diff.html")
    expect(page.locator("h1")).to_contain_text("It is slower: a step went from 2.01 ms to 2.31 ms")
    bars = [bar.bounding_box() for bar in page.locator(".fall").all()]
    scale = 2006 / bars[0]["width"]
    edges = [(bar["x"] + at - bars[0]["x"]) * scale for bar in bars for at in (0, bar["width"])]
    assert edges == pytest.approx([0, 2006, 2006, 2506, 2306, 2506, 0, 2306], abs=5)
    above, below = (strip.bounding_box() for strip in page.locator(".strip").all())
    assert above["x"] == below["x"] and above["y"] < below["y"]
    assert below["width"] / above["width"] == pytest.approx(2306 / 2006, rel=0.01)
    page.locator(".cause", has_text="load").hover()
    lit = page.locator(".strip").last.locator("[data-component]:not(.faded)").all()
    boxes = [part.bounding_box() for part in lit]
    share = sum(box["width"] * box["height"] for box in boxes) / below["width"] / below["height"]
    assert share == pytest.approx(1000 / 2306, abs=0.01)


def test_ranks_lie_side_by_side_and_a_selection_opens_its_track(viewer):
    page = viewer.export(*(training(f"{rank}.json", rank=rank) for rank in range(3)))
    titles = [f"GPU 0, rank {rank}" for rank in range(3)]
    assert page.locator(".gpu > :first-child").all_text_contents() == titles
    page.keyboard.press("2")
    assert page.locator(".tracks .label .name").all_text_contents()[:3] == titles
    page.keyboard.type("/relu\n")
    expect(viewer.label("Stream 7")).to_be_visible()


def test_minor_streams_are_tucked_away_until_one_is_wanted(viewer):
    kernels = [span("kernel", f"k{i}", 1000 * i, 900 if i == 4 else 10) for i in range(10)]
    for stream, kernel in enumerate(kernels):
        kernel["args"]["stream"] = stream
    page = viewer.export(write_trace("t.json", kernels), fragment="tab=timeline")
    assert page.locator(".tracks .name").all_text_contents()[1:3] == ["Stream 4", "9 other streams"]
    page.keyboard.type("/k9\n")
    expect(viewer.label("Stream 9")).to_be_visible()


def test_a_dense_lane_is_drawn_by_the_pixel_and_shows_its_utilisation(viewer):
    kernels = [span("kernel", "k", 4 * i, 1, correlation=i + 1) for i in range(40_000)]
    viewer.page.add_init_script(
        """const fill = CanvasRenderingContext2D.prototype.fillRect;
        CanvasRenderingContext2D.prototype.fillRect = function (...area) {
          window.fills++;
          fill.apply(this, area);
        };"""
    )
    page = viewer.export(write_trace("t.json", kernels), fragment="tab=timeline")
    page.evaluate("window.fills = 0")
    page.keyboard.press("w")
    x, y = viewer.point("GPU 0, rank 0", 80_000 * US)
    assert 0 < page.evaluate("window.fills") < 4000
    # The row is 24 pixels high, and the GPU is busy for a quarter of the time.
    assert viewer.pixels(x, y - 12, 100, 30).count(viewer.color("compute")) == 100 * 6
    # The last kernel is in another block of the file than the first.
    page.keyboard.type('0/"k"\n')
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".inspector")).to_contain_text("Correlation id40000")


def test_a_counter_shows_its_value(viewer):
    memory = {"ph": "i", "name": "[memory]", "pid": 5, "tid": 5}
    events = [span("user_annotation", "all", 0, 100)] + [
        {**memory, "ts": time, "args": {"Total Allocated": size, "Device Id": 0, "Device Type": 1}}
        for time, size in [(10, 512), (40, 2048), (70, 0), (90, 0)]
    ]
    page = viewer.export(write_trace("t.json", events), fragment=f"tab=timeline&view=0_{100 * US}")
    name = page.locator(".tracks .row .name").first.inner_text()
    for time, value in (30, "512"), (60, "2,048"):
        page.mouse.move(*viewer.point(name, time * US))
        expect(page.locator(".tooltip strong")).to_contain_text(value)


def test_a_log_of_gpu_metrics_alone(viewer):
    lines = [
        f"2025/01/01 00:00:0{second}.000, {use} %" for second, use in enumerate([10, 80, 80, 0])
    ]
    Path("smi.csv").write_text("\n".join(["timestamp, utilization.gpu [%]", *lines, ""]))
    page = viewer.export("smi.csv", fragment=f"view=0_{3 * 10**9}")
    expect(page.locator(".page table")).to_contain_text("GPU Utilization")
    page.keyboard.press("2")
    page.mouse.move(*viewer.point("GPU Utilization", 2 * 10**9))
    expect(page.locator(".tooltip strong")).to_have_text("80%")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("mn")
    expect(page.locator(".inspector")).to_contain_text("No rows")


def test_a_run_without_gpu_work_or_without_events(viewer):
    profile("--", SCENARIO, "label=prepare", "ranges=3", "push")
    viewer.page.emulate_media(color_scheme="dark")
    page = viewer.export("t.sqlite")
    assert page.get_attribute("html", "data-theme") == "dark"
    expect(page.locator("h1")).to_contain_text("no GPU work")
    expect(page.locator(".page table").first).to_contain_text("prepare")
    for row in report("summary"):
        if row["Section"] in ("Loss", "Warning", "Note"):
            expect(page.locator(".page")).to_contain_text(row["Value"])
    page.locator(".excerpt").click()
    expect(viewer.label("NVTX")).to_be_visible()

    profile("-f", "--", "true")
    viewer.export("t.sqlite", fragment="tab=timeline")
    page.keyboard.type("w13")
    expect(page.locator(".sheet")).to_contain_text("No rows")


def test_a_damaged_link_or_file(viewer):
    nonsense = (
        "tab=timeline&view=9e99_9e100&span=5_x&box=99999&finding=7&table=x&toggled=9.9&search=("
    )
    page = viewer.export(FIXTURE, fragment=nonsense)
    expect(page.locator(".matches")).to_have_text("2 found")
    expect(page.locator(".inspector")).to_be_hidden()
    whole = Path("t.html").read_bytes()
    Path("cut.html").write_bytes(whole[:-100])
    expect(viewer.load("cut.html").locator("#status")).to_contain_text("cut short")


def test_view_opens_the_browser_or_prints_the_path():
    nowhere = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": "", "TMPDIR": os.getcwd()}
    done = gpuprof("view", FIXTURE, env=nowhere)
    page = Path(done.stdout.strip())
    assert "no browser" in done.stderr and page.name == "format-1.html"
    gpuprof("export", "--type", "html", "-o", "t.html", FIXTURE)
    assert page.read_bytes() == Path("t.html").read_bytes()

    Path("browser").write_text('#!/bin/sh\necho "$@" > part && mv part opened\n')
    Path("browser").chmod(0o755)
    gpuprof("view", "-o", "my page.html", FIXTURE, env={"BROWSER": "./browser --new %s"})
    wait_until(Path("opened").exists)
    assert Path("opened").read_text() == f"--new {Path('my page.html').resolve()}\n"
    assert "--force-overwrite" in error_of("view", "-o", "my page.html", FIXTURE)
    missing = gpuprof("view", FIXTURE, env={**nowhere, "BROWSER": "./missing"})
    assert "cannot run ./missing" in missing.stderr and Path(missing.stdout.strip()).exists()


@pytest.mark.full
def test_a_large_page_comes_with_advice():
    noise = random.Random(1)
    names = (base64.b64encode(noise.randbytes(1000)).decode() for _ in range(10_000))
    write_trace("t.json", [span("user_annotation", name, i, 1) for i, name in enumerate(names)])
    done = gpuprof("export", "--type", "html", "t.json")
    assert os.path.getsize("t.html") > 25e6 and "select less with --from" in done.stderr
    assert (
        "select less" not in gpuprof("export", "-t", "html", "-f", "--to", "1ms", "t.json").stderr
    )
