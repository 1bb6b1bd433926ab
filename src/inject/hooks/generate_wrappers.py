"""Lists the functions that the hooks wrap, from Khronos's registries and the vendors' headers.

usage: generate_wrappers.py opengl|nvvideo|nvenc|vulkan OUTPUT SOURCE...

Each line of the output calls a macro that the including file defines.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# A function's name, and the C declarations of its parameters.
Prototype = tuple[str, list[str]]

# The role of each traced function: the first pattern that matches its whole name. Calls that only
# set state outnumber these many times over and never wait, so they are not hooked at all.
OPENGL_ROLES = [
    ("", r"glDrawBuffers?(ARB|ATI|EXT|NV|IndexedEXT)?|glClear(Color|Depth|Stencil|Index|Accum).*"),
    ("kGetProcAddress", r"glXGetProcAddress(ARB)?|eglGetProcAddress"),
    ("kSwap", r"glXSwapBuffers(MscOML)?|eglSwapBuffers(WithDamage(KHR|EXT))?"),
    ("kMakeCurrent", r"glXMake(Context)?Current|glXMakeCurrentReadSGI|eglMakeCurrent"),
    ("kReleaseThread", r"eglReleaseThread"),
    ("kDestroyContext", r"(glX|egl)DestroyContext"),
    ("kTerminate", r"eglTerminate"),
    ("kPushGroup", r"glPushDebugGroup(KHR)?"),
    ("kPopGroup", r"glPopDebugGroup(KHR)?"),
    ("kNewList", r"glNewList"),
    ("kEndList", r"glEndList"),
    ("kBegin", r"glBegin"),
    ("kEnd", r"glEnd"),
    (
        "kFlush",
        r"glFinish|glFlush|glReadn?Pixels.*|gl(Fence|ClientWait)Sync|eglClientWaitSync(KHR)?",
    ),
    ("kFlush", r"glGetn?(Compressed)?Tex(ture)?(Sub)?Image.*|glXWaitGL|eglWait(GL|Client)"),
    ("kFlush", r"glGet(Named)?BufferSubData.*"),
    ("kWork", r"gl(Multi)?Draw.*|glDispatchCompute.*|glClear.*|glBlit.*|glCallLists?"),
    ("kWork", r"glCopy.*|glGenerate(Texture)?Mipmap.*"),
    ("kPlain", r"gl(Compressed)?Tex(ture)?((Sub)?Image|Storage)[123]D.*"),
    ("kPlain", r"gl(Named)?Buffer((Sub)?Data|Storage).*|gl(Unmap|Map)(Named)?Buffer.*"),
    (
        "kPlain",
        r"glCompileShader.*|glLinkProgram.*|gl(Program|Shader)Binary.*|glGet(Shader|Program)iv",
    ),
    (
        "kPlain",
        r"glCreateShaderProgram.*|glSpecializeShader.*|glWaitSync|glGetSynciv|glGetQueryObject.*",
    ),
    ("kPlain", r"glBindFramebuffer(EXT|OES)?|glFramebufferRenderbuffer(EXT|OES)?"),
    ("kPlain", r"glXCreate.*Context.*|eglCreateContext|glXWait.*|glDebugMessageInsert(KHR)?"),
]
# nvJPEG's two functions that tell its version are left alone, as programs probe for them.
VIDEO_ROLES = [
    ("", r"nvjpegGet(Cudart)?Property"),
    ("kCreateEncoderTable", r"NvEncodeAPICreateInstance"),
    ("kDecoder", r"cuvid.*"),
    ("kJpeg", r"nvjpeg.*"),
]
# As with OpenGL, the rest only read or set the host's state.
VULKAN_SKIPPED = r"vkGet.*|vkSetDebugUtils.*|vkDebugMarkerSet.*|vkSetPrivateData.*|vkCmd.*"
VULKAN_KEPT = (
    r"vkGet(QueryPoolResults|FenceStatus|EventStatus|SemaphoreCounterValue(KHR)?|DeviceQueue2?|PipelineCacheData)|vkCmdBindPipeline"
    r"|vkCmd.*(DebugUtilsLabel|DebugMarker).*"
)


def from_registry(path: Path) -> Iterator[Prototype]:
    for command in ElementTree.parse(path).iterfind("commands/command"):
        parameters = ["".join(one.itertext()) for one in command.iterfind("param")]
        yield command.findtext("proto/name", ""), parameters


def without_comments(path: Path) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", path.read_text("latin-1"), flags=re.S)


def from_header(path: Path) -> Iterator[Prototype]:
    """ffnvcodec declares each function as a type, with a t before its name."""
    pattern = r"(?:EGLAPIENTRY|CUDAAPI|NVJPEGAPI|NVENCAPI)\s+t?(\w+)\s*\(([^()]*)\)\s*;"
    for name, parameters in re.findall(pattern, without_comments(path)):
        yield name, [one for one in parameters.split(",") if one.strip() not in ("", "void")]


def register_type(declaration: str) -> str:
    """Integers, enums, handles and pointers are all passed as whole words."""
    if "*" not in declaration and "[" not in declaration:
        if re.search(r"\b(GLfloat|GLclampf|float)\b", declaration):
            return "float"
        if re.search(r"\b(GLdouble|GLclampd|double)\b", declaration):
            return "double"
    return "Word"


def interposed(sources: list[Path], roles: list[tuple[str, str]]) -> Iterator[str]:
    """In order of name, for a binary search."""
    found: dict[str, list[str]] = {}
    for path in sources:
        found.update(from_registry(path) if path.suffix == ".xml" else from_header(path))
    for name, parameters in sorted(found.items()):
        if role := next((role for role, names in roles if re.fullmatch(names, name)), ""):
            declared = ", ".join(f"{register_type(one)} a{i}" for i, one in enumerate(parameters))
            passed = "".join(f", a{i}" for i in range(len(parameters)))
            yield f"GPUPROF_FUNCTION({name}, {role}, ({declared}){passed})"


def encoder_table(header: Path) -> Iterator[str]:
    for name in re.findall(r"^\s*PNVENC\w+\s+(nvEnc\w+)\s*;", without_comments(header), re.M):
        yield f"GPUPROF_FUNCTION({name})"


def vulkan(registry: Path, header: Path) -> Iterator[str]:
    """Those of a device, a queue or a command buffer that need no window system's headers."""
    declared = set(re.findall(r"\*PFN_(vk\w+)\)", header.read_text("utf-8")))
    commands = ElementTree.parse(registry).findall("commands/command")
    defined = {one.findtext("proto/name"): one for one in commands if one.get("api") != "vulkansc"}
    names = {name: name for name in defined if name}
    names.update({one.attrib["name"]: one.attrib["alias"] for one in commands if one.get("alias")})
    for name in sorted(declared & names.keys()):
        command = defined[names[name]]
        if command.findtext("param/type") not in ("VkDevice", "VkQueue", "VkCommandBuffer"):
            continue
        # Older registries do not say which commands only set state.
        is_state = re.match(r"vkCmd(Set|Bind|Push)", name) and "Event" not in name
        tasks = command.get("tasks", "state" if is_state or name[2:5] != "Cmd" else "action")
        if (
            tasks != "state"
            or re.fullmatch(VULKAN_KEPT, name)
            or not re.match(VULKAN_SKIPPED, name)
        ):
            yield f"GPUPROF_FUNCTION({name})"


def main() -> None:
    api, output, *paths = sys.argv[1:]
    sources = [Path(path) for path in paths]
    if api == "vulkan":
        lines = vulkan(*sources)
    elif api == "nvenc":
        lines = encoder_table(*sources)
    else:
        lines = interposed(sources, OPENGL_ROLES if api == "opengl" else VIDEO_ROLES)
    Path(output).write_text("".join(line + "\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main()
