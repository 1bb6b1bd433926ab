"""Frames, their stutters and their findings, on made-up traces whose times are known."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
from harness import FIXTURE, gpuprof, report, sql
from made_up_frames import MAIN, WORKER, Program, analyze, ns, renderer
from made_up_runs import diff, gate

ODD = {
    20: lambda _: {"shadows": 30},
    40: lambda program: program.block("nanosleep", 50),
    55: lambda program: program.work(25),
    70: lambda program: program.call("vkCreateGraphicsPipelines", 35),
    85: lambda program: program.call("vkAcquireNextImageKHR", 20),
}


def findings(*words):
    return {finding["id"]: finding for finding in analyze(*words)["findings"]}


def stutters(*words):
    rows = report("frames", *words, "t.sqlite")
    return {row["Frame"]: row for row in rows if row["What"] == "stutter"}


def regions(*words):
    return {row["Path"]: row for row in report("regions", *words, "t.sqlite")}


def test_rate_percentiles_and_the_slowest():
    renderer(odd=ODD)
    rows = {row["What"]: row for row in report("frames")}
    # 100 frames of 10 ms, and 27 + 50 + 25 + 35 + 20 ms more.
    assert (rows["mean"]["Frames"], rows["mean"]["Time (ns)"]) == (100, ns(11.57))
    assert rows["mean"]["FPS"] == 86.4
    assert rows["median"]["Time (ns)"] == rows["p90"]["Time (ns)"] == ns(10)
    assert (rows["slowest 1%"]["Frames"], rows["slowest 1%"]["Time (ns)"]) == (1, ns(60))
    usual = report("frame_trace")[0]
    assert (usual["Frame"], usual["GPU Wait (ns)"], usual["Host (ns)"]) == (2, ns(8), ns(2))


def test_each_stutter_has_its_own_cause():
    renderer(odd=ODD)
    found = stutters()
    assert {number: (row["Cause"], row["Excess (ns)"]) for number, row in found.items()} == {
        20: ("gpu", ns(27)),
        40: ("blocked", ns(50)),
        55: ("host", ns(25)),
        70: ("compile", ns(35)),
        85: ("present", ns(20)),
    }
    assert '"shadows"' in found[20]["Detail"] and "nanosleep" in found[40]["Detail"]
    result = analyze()
    assert "5 frames stutter, and at worst frame 40 takes 60.0 ms" in result["outlook"]
    forms = {one["form"]: one["cost_ns"] for one in result["findings"] if one["id"] == "stutter"}
    assert forms["blocked"] == ns(50) and len(forms) == 5


def test_with_two_frames_in_flight_the_heavy_work_delays_the_next_frame():
    renderer(in_flight=2, odd={20: ODD[20]})
    ((number, row),) = stutters().items()
    assert (number, row["Cause"]) == (21, "gpu") and '"shadows"' in row["Detail"]


def test_a_wait_for_a_thread_that_compiles_is_compiling():
    def wait_for_compiler(program):
        start, program.thread = program.now, WORKER
        program.call("vkCreateGraphicsPipelines", 40)
        program.now, program.thread = start, MAIN
        program.block("pthread_cond_wait", 40)

    renderer(odd={30: wait_for_compiler})
    assert stutters()[30]["Cause"] == "compile"


def test_a_lasting_change_is_no_stutter():
    renderer(odd=dict.fromkeys(range(50, 102), ODD[55]))
    assert not stutters()


@pytest.mark.parametrize("waits_in", ["present", "fence"])
def test_a_renderer_at_the_displays_pace_is_not_told_to_draw_faster(waits_in):
    program = Program()
    for refresh in range(16, 1600, 16):
        program.work(2)
        if waits_in == "fence":
            program.wait(program.submit(not_before=refresh - 3, scene=3))
        else:
            program.submit(scene=3)
        program.present(until=refresh)
    program.save()
    result = analyze()
    assert result["frames"]["usual_by_part"]["present"] == ns(11)
    assert "Presentation sets the pace" in result["verdict"] and result["findings"] == []


def test_the_saving_of_a_second_frame_in_flight_is_what_it_saves():
    renderer(host=6)
    finding = findings()["frame-sync"]
    renderer(host=6, in_flight=2)
    after = analyze()
    assert after["frames"]["median_ns"] == ns(8) and "frame-sync" not in findings()
    assert finding["predicted_step_ns"] == pytest.approx(ns(8), rel=0.1)
    assert finding["saving_low_ns"] < 100 * ns(6) <= finding["saving_high_ns"]


def test_what_bounds_a_frame_is_named_and_no_saving_passes_the_other_side():
    renderer(in_flight=2)
    assert list(found := findings()) == ["gpu-bound"]
    assert found["gpu-bound"]["region_path"] == "Frame > lighting"
    renderer(in_flight=2, host=12)
    assert list(found := findings()) == ["host-bound"]
    assert found["host-bound"]["saving_high_ns"] == pytest.approx(100 * ns(12 - 8), rel=0.02)


def test_labels_are_regions_and_can_be_selected():
    renderer()
    row = regions()["Frame > lighting"]
    assert (row["Instances"], row["GPU Time (ns)"]) == (100, 100 * ns(5))
    assert row["CPU Time (ns)"] == 100 * ns(0.01)
    chosen = regions("--region", "shadows")
    assert sum(row["GPU Time (ns)"] for row in chosen.values() if row["Depth"] == 0) == 101 * ns(3)


def test_a_label_that_was_recorded_once_counts_each_time_that_it_runs():
    program = Program()
    program.record_label("scene")
    for _ in range(11):
        program.wait(program.submit(scene=4))
        program.present()
    program.save()
    row = regions()["Frame > scene"]
    assert (row["Instances"], row["GPU Time (ns)"], row["CPU Time (ns)"]) == (10, ns(40), 0)


def test_the_programs_own_range_for_a_frame_lies_within_ours_and_nvtx_reports_are_unchanged():
    program = Program()
    for _ in range(11):
        with program.range("tick"):
            program.work(1)
            program.wait(program.submit(scene=4))
            program.kernel(1)
            program.present()
            program.work(1)
    program.save()
    assert regions()["Frame > tick > scene"]["Instances"] == 10
    names = "regions,nvtx_sum,nvtx_kern_sum,nvtx_pushpop_trace,nvtx_gpu_proj_sum"
    together = report(names)
    for name in names.split(",")[1:]:
        assert together[name] == report(name) and "Frame" not in json.dumps(together[name])


def test_a_selection_keeps_its_frames_and_their_numbers_when_saved():
    renderer(odd=ODD)
    slowest = ["--region", "Frame", "--slowest", "2"]
    assert [row["Frame"] for row in report("frame_trace", *slowest, "t.sqlite")] == [40, 70]
    gpuprof("export", "--type", "sqlite", "-o", "part.sqlite", *slowest, "t.sqlite")
    rows = report("frame_trace", "part.sqlite")
    assert [(row["Frame"], row["Time (ns)"]) for row in rows] == [(40, ns(60)), (70, ns(45))]
    assert sql("SELECT count(*) FROM NVTX_EVENTS", "part.sqlite") == [(0,)]
    assert list(stutters("--from", "300ms", "--to", "700ms")) == [40, 55]
    assert report("frame_trace", "--skip-first", "Frame:10", "t.sqlite")[0]["Frame"] == 12


def test_the_gate_fails_a_renderer_that_is_a_fifth_slower_and_diff_says_where():
    renderer("base.sqlite")
    renderer("same.sqlite", lighting=5.1, frames=301)
    renderer("slower.sqlite", lighting=7)
    gate("base.sqlite", "same.sqlite")
    assert "lighting" in gate("base.sqlite", "slower.sqlite", status=1)
    result = diff("base.sqlite", "slower.sqlite")
    assert (result["elapsed"]["base_ns"], result["elapsed"]["new_ns"]) == (ns(10), ns(12))
    (cause,) = result["causes"]
    assert cause["name"].startswith("the GPU's work") and result["warnings"] == []
    assert [(part["name"], part["change_ns"]) for part in cause["parts"]] == [
        ("Frame > lighting", ns(2))
    ]


def test_budgets_limit_frames_labels_and_stutters():
    renderer("base.sqlite")
    Path("b.toml").write_text(
        '[step]\nmax_time = "11ms"\n[gpu]\nmin_utilization = "70%"\n'
        '[[region]]\nname = "lighting"\nper_step = true\nmax_time = "5.5ms"\n'
        '[[finding]]\nid = "stutter"\nmax_count = 0\n'
    )
    gpuprof("check", "--budget", "b.toml", "base.sqlite")
    for change in {"host": 4}, {"lighting": 6, "shadows": 2}, {"odd": {40: ODD[40]}}:
        gpuprof("check", "--budget", "b.toml", renderer(**change), status=1)
    gpuprof("check", "--write-budget", "own.toml", "base.sqlite")
    gpuprof("check", "--budget", "own.toml", "base.sqlite")
    gpuprof("check", "--budget", "own.toml", renderer(lighting=7), status=1)


def test_a_gpu_that_draws_between_its_kernels_is_not_called_starved():
    program = Program()
    for _ in range(50):
        program.kernel(2)
        program.wait(program.submit(scene=8))
        program.present()
    program.save()
    result = analyze()
    assert result["gpus"][0]["idle_by_cause"]["dependency"] == 49 * ns(8)
    assert result["frames"]["gpu_busy_ns"] == pytest.approx(ns(10), rel=0.001)
    assert not {"cpu-bound", "sync-stall", "launch-bound"} & findings().keys()


def pipeline(after_decoding, decoder_load=None):
    program = Program()
    for _ in range(50):
        program.decode(6)
        after_decoding(program)
    program.save(decoder_load=decoder_load)
    return analyze()


@pytest.mark.parametrize("rest", [Program.kernel, Program.work])
def test_a_pipeline_that_waits_for_its_decoder_is_told_so(rest):
    result = pipeline(lambda program: rest(program, 4))
    assert [finding["id"] for finding in result["findings"]][:1] == ["decoder-wait"]
    assert "decoder" in result["verdict"] and "cpu-bound" not in findings()
    # With the two overlapped, a picture takes 6 ms and not 10.
    finding = result["findings"][0]
    assert finding["saving_low_ns"] < 49 * ns(4) <= finding["saving_high_ns"]


def test_a_full_decoder_is_the_limit_and_a_decoder_that_is_ahead_is_no_fault():
    (finding,) = pipeline(lambda program: program.work(0.5), decoder_load=97)["findings"]
    Path("b.toml").write_text('[[finding]]\nid = "decoder-wait"\nmax_count = 1\n')
    gpuprof("check", "--budget", "b.toml", "t.sqlite")
    assert finding["saving_is_guess"] and "97%, so it is the limit" in finding["evidence"]
    assert pipeline(lambda program: program.block("pthread_cond_wait", 10))["findings"] == []


def test_a_trace_without_frames_says_how_to_get_them():
    assert "-t vulkan" in "".join(gpuprof("stats", "-r", "frames", FIXTURE).stdout)
    assert report("frames", FIXTURE) == []


def test_the_viewers_strip_leads_to_the_frame_and_queues_lie_beside_streams(viewer):
    def mixed(program):
        program.kernel(1)
        program.block("nanosleep", 50)

    renderer(odd={41: mixed})
    page = viewer.export("t.sqlite")
    strip = page.locator(".card .frame-strip")
    box = strip.bounding_box()
    strip.click(position={"x": box["width"] * 39.5 / 100, "y": box["height"] / 2})
    start, end = viewer.view()
    assert (start, end - start) == (ns(1 + 40 * 10), ns(61))
    assert page.locator(".axis .frame-strip").is_visible()
    for row in "Stream 7", "Vulkan queue 1":
        assert viewer.label(row).is_visible()


def test_a_burst_and_a_beat_are_stutters_and_the_verdict_gives_the_true_rate():
    renderer(odd=dict.fromkeys(range(50, 57), ODD[40]))
    assert list(stutters()) == list(range(50, 57))
    renderer(odd=dict.fromkeys(range(3, 102, 2), lambda program: program.work(30)))
    assert list(stutters()) == list(range(3, 102, 2))
    # Frames of 10 and 40 ms in turn.
    assert "40.0 a second" in analyze()["verdict"]


def test_a_selection_of_a_label_gives_no_verdict_on_frames():
    renderer(odd=ODD)
    result = analyze("--region", "shadows")
    assert result["frames"] is None and result["findings"] == []
    assert "no whole frame" in result["verdict"]


def test_a_sleep_is_not_blamed_on_a_thread_that_compiles_meanwhile():
    def sleep_beside_compiler(program):
        start, program.thread = program.now, WORKER
        program.call("vkCreateGraphicsPipelines", 40)
        program.now, program.thread = start, MAIN
        program.block("nanosleep", 40)

    renderer(odd={30: sleep_beside_compiler})
    assert stutters()[30]["Cause"] == "blocked"


@pytest.mark.parametrize("nap", [0, 0.2])
def test_polling_a_fence_is_waiting_for_the_gpu(nap):
    program = Program()
    for _ in range(10):
        program.work(1)
        done = program.submit(scene=4)
        while program.now < done:
            program.call("vkGetFenceStatus", 0.001)
            program.block("usleep", nap) if nap else program.work(0.02)
        program.call("vkGetFenceStatus", 0.001)
        program.present()
    program.save()
    assert analyze()["frames"]["usual_by_part"]["gpu"] == ns(4)


def test_a_splash_screen_or_a_device_alone_does_not_make_a_renderer():
    for presents in 3, 0:
        program = Program()
        program.call("vkCreateDevice", 1)
        for _ in range(presents):
            program.work(1)
            program.present()
        for _ in range(30):
            with program.range("step"):
                program.work(5)
        program.save()
        result = analyze()
        assert result["frames"] is None and result["host"]
        assert (result["steps"]["region"], result["steps"]["median_ns"]) == ("step", ns(5))


def test_a_cuda_programs_own_range_named_frame_is_not_taken_for_its_step():
    program = Program()
    for _ in range(5):
        with program.range("clip"):
            for _ in range(8):
                with program.range("frame"):
                    program.kernel(1)
            program.kernel(2)
    program.save()
    assert analyze()["steps"]["region"] == "clip"


def test_a_new_surface_carries_on_the_frames_of_the_one_that_it_replaces():
    renderer(frames=40, odd={21: ODD[40]})
    with contextlib.closing(sqlite3.connect("t.sqlite")) as database, database:
        database.executescript(
            """ALTER TABLE VULKAN_API ADD surfaceId INTEGER; ALTER TABLE VULKAN_API ADD frameId INTEGER;
            UPDATE VULKAN_API SET surfaceId = 1 + n / 20, frameId = 1 + n % 20 FROM (
              SELECT a.rowid r, row_number() OVER (ORDER BY start) - 1 n FROM VULKAN_API a
              JOIN StringIds s ON s.id = nameId WHERE value = 'vkQueuePresentKHR') WHERE r = VULKAN_API.rowid"""
        )
    assert list(stutters()) == [21] and len(report("frame_trace")) == 39


def test_the_hosts_pause_within_an_opengl_workload_is_not_the_gpus_time():
    program = Program()
    for frame in range(1, 21):
        start, first, last = program.now, 2 * frame, 2 * frame + 1
        program.add("OPENGL_API", start, start + 0.1, 2, "glDrawArrays", first)
        program.work(0.1)
        program.block("usleep", 10)
        program.add("OPENGL_API", program.now, program.now + 1, 2, "glXSwapBuffers", last)
        program.work(1)
        program.add("OPENGL_WORKLOAD", start, program.now, 5, "glDrawArrays", first, last)
    program.save()
    assert analyze()["frames"]["gpu_busy_ns"] == ns(1.1)
    assert regions()["Frame"]["GPU Time (ns)"] == 19 * ns(1.1)
