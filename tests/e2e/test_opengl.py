"""The OpenGL hooks, in real programs on llvmpipe."""

import sys

import pytest
from harness import compile_c, diagnostics, report, sql
from renderers import OPENGL, OPENGL_WINDOW, alone, counts, on_a_quiet_machine, own_counts, record

pytestmark = pytest.mark.unsanitized

FRAMES = 6
SHORT = [f"frames={FRAMES}", "draws=1"]
MODES = [
    "load=linked errors=1",
    "load=proc",
    "load=dlsym",
    "es=1 errors=1",
    "system=glx errors=1",
    "system=glx load=proc",
    "system=glx load=dlsym windows=2",
]


def program_for(mode):
    return [OPENGL_WINDOW if "glx" in mode else OPENGL, *SHORT, *mode.split()]


@pytest.mark.parametrize("mode", MODES)
def test_the_image_and_the_errors_are_the_same_and_every_call_and_group_is_there(mode, display):
    expected = alone(*program_for(mode)).stdout
    # Each of these has a dlsym() of its own.
    assert record("cudnn,opengl-annotations,nvvideo", *program_for(mode)).stdout == expected
    own, calls = own_counts(expected), counts("opengl_calls")
    swap = "glXSwapBuffers" if "glx" in mode else "eglSwapBuffers"
    assert [calls[name] for name in (swap, "glDrawArrays", "glFinish")] == [
        own[name] for name in ("present", "draw", "submit")
    ]
    each = dict.fromkeys(["scene", "light", "dense"], FRAMES)
    assert counts("opengl_groups") == counts("opengl_gpu_groups") == each
    assert set(diagnostics()) == {"no-nvvideo-calls"}
    means = [row["Frames"] for row in report("frames") if row["What"] == "mean"]
    assert means == [FRAMES - 1] * (2 if "windows=2" in mode else 1)


def test_eight_times_the_work_takes_about_eight_times_as_long():
    def check():
        record("opengl-annotations", OPENGL, "frames=15", "draws=8")
        times = {row["Range"]: row["Med (ns)"] for row in report("opengl_khr_gpu_range_sum")}
        assert 6 < times["dense"] / times["light"] < 10

    on_a_quiet_machine(check)
    regions = {row["Path"]: row for row in report("regions")}
    assert regions["Frame > scene > dense"]["GPU (%)"] > regions["Frame > scene > light"]["GPU (%)"]


def test_a_heavy_frame_a_sleep_and_a_new_program_each_get_their_cause():
    def check():
        record("opengl,osrt", OPENGL, *"frames=60 draws=2 heavy=15 sleep=30 compile=45".split())
        causes = {row["Frame"]: row["Cause"] for row in report("frames")}
        assert [causes.get(frame) for frame in (15, 30, 45)] == ["gpu", "blocked", "compile"]

    on_a_quiet_machine(check)


def test_glxgears_is_ended_after_so_many_frames_and_its_display_lists_do_no_harm(display):
    done = record(None, "--duration-frames=60", "glxgears", env={"MESA_DEBUG": "1"})
    assert [row["Frame"] for row in report("frame_trace")] == list(range(2, 62))
    assert (
        set(diagnostics()) <= {"no-cuda", "graphics-pending", "blocked-calls"}
        and "Mesa" not in done.stderr
    )
    assert counts("opengl_workloads")["glClear"] >= 60


def test_no_queries_are_made_if_told():
    record("opengl-annotations", "--opengl-gpu-workload=false", OPENGL, *SHORT)
    assert sql("SELECT count(*) FROM opengl_workloads") == [(0,)]
    assert counts("opengl_gpu_groups") == {} and counts("opengl_groups")["scene"] == FRAMES


def test_a_program_that_probes_for_a_library_does_not_find_the_hooks():
    script = (
        "import ctypes; own = ctypes.CDLL(None)\n"
        "own.dlsym.restype = ctypes.c_void_p\n"
        "for name in 'glXSwapBuffers', 'eglGetProcAddress', 'cuvidMapVideoFrame64':\n"
        "  print(hasattr(own, name), own.dlsym(None, name.encode()))"
    )
    assert record("opengl,nvvideo", sys.executable, "-c", script).stdout == "False None\n" * 3


def test_a_plug_in_reaches_the_library_that_only_it_can_see():
    for answer in 7, 8:
        compile_c(
            f"int glUnmapBuffer(int t) {{ return t + {answer}; }}", f"libgl{answer}.so", "-shared"
        )
        source = "int glUnmapBuffer(int); int go(void) { return 2 * glUnmapBuffer(0); }"
        compile_c(source, f"plug{answer}.so", "-shared", "-fPIC", "-xnone", f"./libgl{answer}.so")
    script = "from ctypes import *; print([CDLL(f'./plug{n}.so').go() for n in (7, 8)])"
    assert record("opengl", sys.executable, "-c", script).stdout == "[14, 16]\n"
    assert counts("opengl_calls") == {"glUnmapBuffer": 2}


def test_a_library_that_another_has_loaded_for_itself_stays_out_of_sight():
    script = (
        "import ctypes; ctypes.CDLL('libGL.so.1'); own = ctypes.CDLL(None)\n"
        "own.dlsym.restype = ctypes.c_void_p; print(hasattr(own, 'glClear'), own.dlsym(None, b'glClear'))"
    )
    assert record("opengl", sys.executable, "-c", script).stdout == "False None\n"


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_loaders_variables_keep_the_names_of_their_functions(is_linked):
    source = """
        static int answer(void) { return 7; }
        int (*glDrawArrays)(void), (*cuvidCreateDecoder)(void);
        int go(void) {
          if (!glDrawArrays && !cuvidCreateDecoder) glDrawArrays = cuvidCreateDecoder = answer;
          return glDrawArrays() + cuvidCreateDecoder();
        }"""
    library = compile_c(source, "libloader.so", "-shared", "-fPIC")
    if is_linked:
        program = [
            compile_c("int go(void); int main() { return go(); }", "main", "-xnone", library)
        ]
    else:
        program = [sys.executable, "-c", f"import ctypes; exit(ctypes.CDLL('{library}').go())"]
    record("opengl,nvvideo", *program, status=14)


def test_a_plug_in_can_be_loaded_again():
    compile_c("int glUnmapBuffer(int t) { return t + 7; }", "libgl.so", "-shared")
    source = "int glUnmapBuffer(int); int go(void) { return 2 * glUnmapBuffer(0); }"
    compile_c(source, "plug.so", "-shared", "-fPIC", "-xnone", "./libgl.so")
    script = (
        "import ctypes, _ctypes, mmap; held = []\n"
        "for _ in range(3):\n"
        "  plug = ctypes.CDLL('./plug.so', ctypes.RTLD_GLOBAL); print(plug.go())\n"
        "  _ctypes.dlclose(plug._handle); held += [mmap.mmap(-1, 4096) for _ in range(64)]"
    )
    assert record("opengl", sys.executable, "-c", script).stdout == "14\n" * 3
