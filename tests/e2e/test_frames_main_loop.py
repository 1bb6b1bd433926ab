"""Whether a program's frames are its main loop, on made-up traces whose times are known."""

from pathlib import Path

import pytest
from harness import gpuprof
from made_up_frames import Program, analyze, ns
from made_up_runs import diff, gate

FRAMES = ("--region", "Vulkan:Frame")


def frames_of(result):
    return result["frames"]["count"], result["frames"]["median_ns"]


def label(program, name, time):
    program.record_label(name, time)


def nvtx_range(program, name, time):
    with program.range(name):
        program.work(time)


def kernel(program, _, time):
    program.kernel(time)


def cuda_range(program, name, time):
    with program.range(name):
        program.kernel(time)


def repeat(program, mark, name, times):
    for time in times:
        mark(program, name, time)


def draw_frames(program, times, mark=label, name="scene", drawing=8):
    """Each frame takes its time in `mark`, and then waits for the drawing."""
    for time in times:
        mark(program, name, time)
        program.wait(program.submit(scene=drawing))
        program.present()


@pytest.mark.parametrize("mark", [label, nvtx_range, kernel, cuda_range])
@pytest.mark.parametrize("name", ["scene", "step"])
@pytest.mark.parametrize(
    ("before", "first", "after"),
    [([], 900, []), ([300, 300, 300], 2, []), ([], 2, [3000])],
    ids=["first-compiles", "rehearsals", "last-never-presents"],
)
def test_slow_ends_of_the_drawing_loop_keep_its_frames(before, first, after, name, mark):
    program = Program()
    repeat(program, mark, name, before)
    draw_frames(program, [first] + [2] * 20, mark, name)
    repeat(program, mark, name, after)
    program.save()
    assert frames_of(analyze()) == (20, ns(10))


@pytest.mark.parametrize("mark", [label, nvtx_range])
def test_the_gate_compares_frames_whether_or_not_the_shader_cache_was_warm(mark):
    for name, first, usual in ("warm", 2, 2), ("cold", 2000, 2), ("slower", 2000, 4):
        program = Program()
        draw_frames(program, [first] + [usual] * 50, mark)
        program.save(f"{name}.sqlite")
    gate("warm.sqlite", "cold.sqlite")
    gate("warm.sqlite", "slower.sqlite", status=1)
    elapsed = diff("warm.sqlite", "slower.sqlite")["elapsed"]
    assert (elapsed["base_ns"], elapsed["new_ns"]) == (ns(10), ns(12))


@pytest.mark.parametrize("mark", [nvtx_range, kernel])
def test_a_window_that_cuts_two_frames_keeps_the_one_between(mark):
    program = Program()
    draw_frames(program, [9] * 50, mark, "step", drawing=1)
    program.save()
    assert frames_of(analyze("--from", "101.5ms", "--to", "130.5ms")) == (1, ns(10))


def test_labels_before_the_first_present_are_loading():
    program = Program()
    repeat(program, label, "upload", [10] * 100)
    draw_frames(program, [2] * 21)
    program.save()
    assert frames_of(analyze()) == (20, ns(10))


@pytest.mark.parametrize(
    ("mark", "name"),
    [(label, "step"), (nvtx_range, "bake"), (nvtx_range, "Frame"), (kernel, None)],
)
def test_frames_that_are_set_aside_are_told_of_and_can_be_asked_for(mark, name):
    for path, drawing in ("t.sqlite", 8), ("slower.sqlite", 16):
        program = Program()
        repeat(program, mark, name, [10] * 100)
        draw_frames(program, [2] * 20 + [50], drawing=drawing)
        program.save(path)
    result = analyze()
    advice = " ".join(FRAMES)
    assert result["frames"] is None and "no whole frame" not in result["verdict"]
    assert "20 frames" in result["outlook"] and advice in result["outlook"]
    assert advice in " ".join(diff("t.sqlite", "slower.sqlite")["warnings"])

    asked = analyze(*FRAMES)
    assert frames_of(asked) == (20, ns(10)) and advice not in asked["outlook"]
    assert [stutter["frame"] for stutter in asked["frames"]["stutters"]] == [21]
    elapsed = diff(*FRAMES, "t.sqlite", "slower.sqlite")["elapsed"]
    assert (elapsed["base_ns"], elapsed["new_ns"]) == (ns(10), ns(18))
    Path("b.toml").write_text('[step]\nmax_time = "15ms"\n')
    gpuprof("check", "--budget", "b.toml", *FRAMES, "t.sqlite")
    gpuprof("check", "--budget", "b.toml", *FRAMES, "slower.sqlite", status=1)


def test_a_loop_of_labels_after_a_splash_screen_is_named_and_can_be_asked_for():
    program = Program()
    draw_frames(program, [2] * 3)
    for _ in range(30):
        label(program, "trace", 5)
        program.wait(program.submit(trace=15))
    program.save()
    verdict = analyze()["verdict"]
    assert '"trace"' in verdict and "--step" in verdict
    assert frames_of(analyze("--step", "trace")) == (29, ns(20))


def test_many_quick_steps_under_a_loading_screen_do_not_outvote_the_long_ones():
    for name, time in ("t", 1000), ("slower", 2000):
        program = Program()
        draw_frames(program, [0.1] * 60, nvtx_range, "step", drawing=1)
        repeat(program, nvtx_range, "step", [time] * 50)
        program.save(f"{name}.sqlite")
    result = analyze()
    assert result["frames"] is None and result["steps"]["region"] == "step"
    gate("t.sqlite", "slower.sqlite", status=1)


@pytest.mark.parametrize("mark", [nvtx_range, cuda_range])
@pytest.mark.parametrize(("before", "after"), [(5, 1), (1, 1), (1, 0)])
def test_steps_between_a_splash_screen_and_a_result_are_no_frames(before, after, mark):
    program = Program()
    draw_frames(program, [2] * before)
    repeat(program, mark, "step", [20] * 50)
    draw_frames(program, [2] * after)
    program.save()
    result = analyze()
    assert result["frames"] is None
    assert (result["steps"]["region"], result["steps"]["median_ns"]) == ("step", ns(20))


def test_one_selected_frame_with_steps_of_its_own_is_a_frame():
    program = Program()
    for number in range(50):
        repeat(program, nvtx_range, "physics step", [5 if number == 30 else 1] * 4)
        draw_frames(program, [2])
    program.save()
    assert frames_of(analyze()) == (49, ns(14))
    assert frames_of(analyze(*FRAMES, "--slowest", "1%")) == (1, ns(30))


def test_a_program_that_draws_in_immediate_mode_has_frames():
    program = Program()
    for number in range(21):
        with program.range("frame"):
            program.add("OPENGL_API", program.now, program.now + 1, 2, "glClear", number + 1)
            program.work(10)
    program.save()
    assert frames_of(analyze()) == (20, ns(10))
