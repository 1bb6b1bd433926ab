"""What -t vulkan, opengl and nvvideo add to a call. The programs are those of the tests."""

from capture import OURS, nsys_profile
from measure import BUILD, Command, run, show

CODECS = f"LD_LIBRARY_PATH={BUILD}/tests/doubles/video"
CALLS = [
    ("a Vulkan call", "vulkan", "vulkan_renderer"),
    ("an OpenGL call", "opengl", "opengl_renderer"),
    ("an NVDEC call", "nvvideo", "video_decoder"),
]


def cost(*command: Command) -> float:
    output = run([word for part in command for word in part]).output
    return float(output.split("ns_per_call ")[1].split()[0])


def graphics_calls(nsys: str | None) -> None:
    for call, trace, name in CALLS:
        if not (path := BUILD / "tests" / name).exists():
            continue
        program: Command = [path, "frames=1", "flood=300000"]
        profilers: list[Command] = [["env", CODECS], [*OURS, "-t", trace, "-e", CODECS]]
        if nsys:
            profilers.append([*nsys_profile(nsys, trace), "-e", CODECS])
        rounds = [[cost(profiler, program) for profiler in profilers] for _ in range(5)]
        alone, ours, *theirs = (min(times) for times in zip(*rounds, strict=True))
        added = theirs[0] - alone if theirs else 0
        show(
            f"Added to {call}",
            f"{ours - alone:.0f} ns",
            f"{added:.0f} ns" if nsys else "",
            added / (ours - alone),
        )
