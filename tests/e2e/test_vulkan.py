"""The Vulkan layer, in real programs on lavapipe."""

import re
import shutil

import pytest
from harness import BUILD, change, diagnostics, error_of, gpuprof, report, sql
from made_up_runs import gate
from renderers import VULKAN, alone, counts, on_a_quiet_machine, own_counts, record

pytestmark = pytest.mark.unsanitized

VALIDATED = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}
FRAMES = 6
SHORT = [f"frames={FRAMES}", "draws=1"]
MODES = [
    "record=each",
    "record=once",
    "record=simultaneous",
    "record=secondary",
    "record=split",
    "record=suspended",
    "multiview=1",
    "submit2=1 queue_label=1",
    "api=1.0",
    "threads=2",
    "present=1 compile=3",
    "leak=1",
]


def label_times():
    return {row["Range"]: row for row in report("vulkan_gpu_marker_sum")}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("workloads", ["individual", pytest.param("batch", marks=pytest.mark.full)])
def test_the_image_is_the_same_validation_is_silent_and_every_label_is_timed(
    mode, workloads, display
):
    program = [VULKAN, *SHORT, *mode.split()]
    expected = alone(*program, env=VALIDATED).stdout
    done = record(
        "vulkan-annotations", f"--vulkan-gpu-workload={workloads}", *program, env=VALIDATED
    )
    assert done.stdout == expected and "Validation" not in done.stdout + done.stderr
    assert diagnostics() == {}
    own, calls = own_counts(expected), counts("vulkan_calls")
    assert calls.get("vkQueueSubmit", 0) + calls.get("vkQueueSubmit2", 0) == own["submit"]
    assert (calls["vkCmdDraw"], calls.get("vkQueuePresentKHR", 0)) == (own["draw"], own["present"])
    assert calls["vkCmdBeginDebugUtilsLabelEXT"] == own["label"]
    runs = FRAMES * (2 if mode == "threads=2" else 1)
    assert {name: label_times()[name]["Instances"] for name in ("light", "dense")} == {
        "light": runs,
        "dense": runs,
    }
    # A queue that ran each label once has no two at the same time.
    assert sql("SELECT count(DISTINCT start) FROM vulkan_workloads WHERE label = 'dense'") == [
        (runs,)
    ]


def test_workloads_lie_between_their_submission_and_the_wait_for_them():
    record("vulkan", VULKAN, *SHORT)
    rows = sql(
        "SELECT w.start - c.start, (SELECT min(end) FROM vulkan_calls f WHERE f.start > c.start"
        " AND f.name LIKE '%Wait%') - w.end FROM vulkan_workloads w"
        " JOIN vulkan_calls c USING (correlation_id)"
    )
    assert len(rows) == FRAMES + 1 and min(map(min, rows)) > -20_000
    assert sql("SELECT count(*) FROM VULKAN_DEBUG_API") == [(0,)]


def test_eight_times_the_work_takes_about_eight_times_as_long():
    def check():
        record("vulkan-annotations", VULKAN, "frames=15", "draws=8")
        times = {name: row["Med (ns)"] for name, row in label_times().items()}
        assert 6 < times["dense"] / times["light"] < 10

    on_a_quiet_machine(check)


def test_a_heavy_frame_a_sleep_and_a_new_pipeline_each_get_their_cause(display):
    def check():
        odd = "present=1 frames=60 draws=2 heavy=15 sleep=30 compile=45"
        record("vulkan,osrt", VULKAN, *odd.split())
        causes = {row["Frame"]: row["Cause"] for row in report("frames")}
        assert [causes.get(frame) for frame in (15, 30, 45)] == ["gpu", "blocked", "compile"]

    on_a_quiet_machine(check)
    assert sql("SELECT name FROM vulkan_pipelines") == [("vkCreateGraphicsPipelines",)] * 2


def test_without_presents_a_queue_label_marks_the_frames_and_without_osrt_a_sleep_is_still_told(
    display,
):
    record("vulkan-annotations", VULKAN, *SHORT, "queue_label=1", "record=once")
    assert len(report("frame_trace")) == FRAMES - 1
    assert label_times()["frame"]["Instances"] == FRAMES
    assert "frame > scene > dense" in [row["Path"] for row in report("regions")]
    record("vulkan", VULKAN, *SHORT, "present=1", "sleep=4")
    assert report("frame_trace")[2]["Blocked (ns)"] > 45e6


@pytest.mark.full
def test_the_gate_fails_a_real_renderer_with_a_fifth_more_draws(display):
    def check():
        for name, draws in ("base", 5), ("same", 5), ("slower", 6):
            record(
                "vulkan-annotations", VULKAN, "present=1", "frames=100", f"draws={draws}", name=name
            )
        gate("base.sqlite", "slower.sqlite", limit="10%", status=1)
        gate("base.sqlite", "same.sqlite", limit="10%")

    on_a_quiet_machine(check, attempts=10)


def test_vkcube_is_recorded_from_one_frame_for_so_many(display):
    done = record(None, "--start-frame-index=20", "--duration-frames=30", "vkcube", env=VALIDATED)
    assert [row["Frame"] for row in report("frame_trace")] == list(range(20, 50))
    assert "Validation" not in done.stdout and set(diagnostics()) <= {
        "no-cuda",
        "graphics-pending",
        "blocked-calls",
    }


def test_frame_flags_that_cannot_work_say_why():
    assert "add vulkan or opengl" in error_of(
        "profile", "-t", "cuda", "--duration-frames=9", "true"
    )
    assert "only one" in error_of("profile", "-d", "1", "--duration-frames=9", "true")
    assert "--delay" in error_of("profile", "-y", "1", "--start-frame-index=9", "true")
    assert "from 1" in error_of("profile", "--duration-frames=0", "true")
    done = record("vulkan", "--start-frame-index=9", VULKAN, *SHORT, status=None)
    assert "ended before frame 9" in done.stderr


def test_no_workloads_are_timed_if_told_and_the_users_layer_path_does_no_harm():
    record(
        "vulkan-annotations",
        "--vulkan-gpu-workload=none",
        VULKAN,
        *SHORT,
        env={"VK_LAYER_PATH": "/"},
    )
    assert counts("vulkan_workloads") == {} and diagnostics() == {}
    assert report("vulkan_marker_sum")[0]["Instances"] == FRAMES


def test_no_hooks_are_loaded_unless_asked_for():
    done = record(None, VULKAN, *SHORT, env={"LD_DEBUG": "files"})
    assert set(re.findall(r"libgpuprof_(\w+)\.so", done.stderr)) == {"osrt", "collector"}


def test_a_build_without_the_headers_says_what_it_lacks():
    shutil.copytree(BUILD / "bin", "own/bin")
    lacking = shutil.ignore_patterns("*vulkan*", "*opengl*", "*nvvideo*", "cupti")
    shutil.copytree(BUILD / "lib/gpuprof", "own/lib/gpuprof", ignore=lacking)
    done = alone(
        "own/bin/gpuprof", "profile", "-o", "t", "-t", "vulkan,opengl,nvvideo", VULKAN, *SHORT
    )
    assert set(diagnostics()) == {"no-vulkan-hooks", "no-opengl-hooks", "no-nvvideo-hooks"}
    assert "libvulkan-dev" in done.stderr and "checksum" in done.stdout
    gpuprof("stats", "t.sqlite")


def test_the_layer_does_not_wait_for_work_that_waits_for_the_program():
    assert record("vulkan", BUILD / "tests/vulkan_timeline").stdout == "0\n0\n"
    assert counts("vulkan_workloads") == {"vkQueueSubmit": 2} and diagnostics() == {}


def test_too_few_presents_for_the_frames_that_were_asked_for_are_told():
    done = record("vulkan", "--duration-frames=3", VULKAN, *SHORT)
    assert "only presents and swaps count" in done.stderr
    assert not re.search(r"\d s?,", done.stderr.split("]:")[1].splitlines()[0])


def test_a_process_that_outlives_its_frames_is_told_but_not_from_a_selection(display):
    record("vulkan", VULKAN, "present=1", "frames=20", "draws=1")
    change("UPDATE GPUPROF_PROCESSES SET end = end + 60000000000")
    assert "or hung" in " ".join(gpuprof("analyze", "t.sqlite").stdout.split())
    window = f"--filter-time=0/{int(report('frame_trace')[10]['Start (ns)'])}"
    gpuprof("export", "-t", "sqlite", window, "-o", "part.sqlite", "t.sqlite")
    for words in ([window, "t.sqlite"], ["part.sqlite"]):
        verdict = gpuprof("analyze", *words).stdout
        assert verdict.startswith("A frame") and "hung" not in verdict
