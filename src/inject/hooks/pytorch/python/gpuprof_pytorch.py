"""Waits for the program to import torch, and then tells our library which functions to hook.

None of this runs in a step. It must print nothing, and raise nothing into the program. Python 3.7
must be able to run it, to be told that it is too old.
"""

from __future__ import annotations

import os
import sys

# Importing typing would slow the start of every Python.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

LIBRARIES = os.path.dirname(os.path.dirname(__file__))
VALUES = set(os.environ.get("GPUPROF_PYTORCH", "").split(","))
WITH_SHAPES = bool(VALUES & {"operators", "autograd-shapes-nvtx"})
WITH_OPERATORS = WITH_SHAPES or "autograd-nvtx" in VALUES
WITH_MEMORY = WITH_OPERATORS or "memory" in VALUES

# The versions whose headers were compared with torch_api.h.
OLDEST_PYTORCH, NEWEST_PYTORCH = (2, 1), (2, 16)

# It runs a plain call from one Python function to another without looking at the callee's
# vectorcall pointer. Calls from C, and those with *args, do use the pointer.
INLINES_HOOKED_CALLS = sys.version_info[:2] == (3, 11)


def load(name: str, mode: int = os.RTLD_LOCAL) -> Any:
    import ctypes

    # PyPy has no PyDLL, and must get as far as its warning.
    return getattr(ctypes, "PyDLL", ctypes.CDLL)(f"{LIBRARIES}/libgpuprof_{name}.so", mode)


class Hooks:
    def __init__(self) -> None:
        self.collector: Any = None
        self.library: Any = None
        self.memory: Any = None
        self.is_started = False
        self.warnings: set[str] = set()

    def call(self, name: str, *arguments: object) -> bool:
        """Bytes are C strings, and other Python objects are passed as they are."""
        import ctypes

        function = getattr(self.library, "gpuprof_pytorch_" + name)
        function.restype = ctypes.c_bool
        plain = (bytes, bool, ctypes.c_void_p)
        return bool(function(*(a if type(a) in plain else ctypes.py_object(a) for a in arguments)))

    def warn(self, code: str, message: str) -> None:
        if self.collector is not None and message not in self.warnings:
            self.warnings.add(message)
            self.collector.gpuprof_warn(code.encode(), message.encode(errors="replace"))

    def guarded(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except Exception as error:
            self.warn("pytorch-hooks", f"--pytorch could not set all its hooks: {error!r}")

    def hook(self, function: Any, role: str) -> None:
        is_function = type(function) is type(load)
        if not is_function or not self.call("hook", function, role.encode()):
            name = getattr(function, "__qualname__", role)
            self.warn("pytorch-hooks", f"--pytorch cannot hook {name}, so its ranges are missing")

    def hook_plainly_called(self, owner: Any, name: str, role: str) -> None:
        import functools

        function = getattr(owner, name)
        self.hook(function, role)
        if INLINES_HOOKED_CALLS and isinstance(owner, type):
            setattr(owner, name, functools.partialmethod(function))
        elif INLINES_HOOKED_CALLS:
            setattr(owner, name, functools.update_wrapper(functools.partial(function), function))

    def before_torch(self) -> None:
        import ctypes

        # First, so that whatever fails later can be reported. It needs nothing of Python's.
        collector = load("collector")
        collector.gpuprof_attach.restype = collector.gpuprof_knows_python.restype = ctypes.c_bool
        collector.gpuprof_known_pythons.restype = ctypes.c_char_p
        if collector.gpuprof_attach():
            self.collector = collector
            if WITH_MEMORY and self.memory is None:
                self.memory = load("pytorch_memory", os.RTLD_GLOBAL)

    def is_known_python(self) -> bool:
        """A free-threaded build has larger objects."""
        is_plain = sys.implementation.name == "cpython" and object.__basicsize__ == 16
        return is_plain and self.collector.gpuprof_knows_python(sys.version.split()[0].encode())

    def after_torch(self, torch: Any) -> None:
        if self.collector is None:
            return
        version, is_known, probe = "", False, None
        try:
            version = str(getattr(torch, "__version__", ""))
            self.collector.gpuprof_record_pytorch_version(version.encode(errors="replace"))
            release = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
            is_known = OLDEST_PYTORCH <= release <= NEWEST_PYTORCH
            # Allocating it tests the memory's hooks, and its sizes show where a tensor keeps them.
            probe = torch.empty((3, 5, 7), dtype=torch.float64, device="cpu")
        except Exception as error:
            self.warn("pytorch-hooks", f"--pytorch could not make a tensor to examine: {error!r}")
        finally:
            # Until this is called, torch.profiler gets no reports of memory.
            if self.memory is not None:
                self.memory.gpuprof_pytorch_check_memory(is_known)
        if not self.is_known_python():
            needed = self.collector.gpuprof_known_pythons().decode()
            self.warn("pytorch-python", f"--pytorch can hook only {needed}")
            return
        self.library = load("pytorch")
        if not self.call("start", load):
            raise OSError("no thread key was left")
        self.is_started = True
        for hook in (self.hook_modules, self.hook_loaders, self.hook_training):
            self.guarded(hook, torch)
        if is_known and self.call("find_record_function"):
            self.add_callbacks(probe)
        else:
            self.warn(
                "pytorch-version",
                f"--pytorch does not know the insides of PyTorch {version}, so operators and "
                "modules' backward time are missing; emit_nvtx() can mark operators",
            )

    def add_callbacks(self, probe: Any) -> None:
        import ctypes

        with_shapes = (
            WITH_SHAPES
            and probe is not None
            and self.call(
                "find_inputs", ctypes.c_void_p(probe._cdata), lambda: probe.expand(probe.shape)
            )
        )
        if WITH_SHAPES and not with_shapes:
            self.warn("pytorch-version", "--pytorch cannot read shapes in this build of PyTorch")
        self.call("add_callbacks", WITH_OPERATORS, with_shapes)

    def hook_modules(self, torch: Any) -> None:
        nn = torch.nn
        self.hook(nn.Module._call_impl, "module")
        self.hook(nn.Module.__init__, "sighting")
        self.hook_plainly_called(nn.Module, "__setstate__", "sighting")
        if INLINES_HOOKED_CALLS:
            # Dynamo traces __init__, so it is not replaced. A module gets a child by one of these.
            self.hook(nn.Module.__setattr__, "sighting")
            self.hook(nn.Module.__getattr__, "sighting")
        for wrapper in (nn.DataParallel, nn.parallel.DistributedDataParallel):
            self.call("add_wrapper_class", wrapper)

    def hook_loaders(self, torch: Any) -> None:
        data = torch.utils.data
        self.hook(data.dataloader._BaseDataLoaderIter.__next__, "loader")
        fetch = data._utils.fetch
        for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
            self.hook_plainly_called(fetcher, "fetch", "fetch")

    def hook_training(self, torch: Any) -> None:
        import functools

        self.hook_plainly_called(torch.autograd, "backward", "backward")
        # The compiler knows this function by its identity, so it is never replaced.
        self.hook(torch.autograd.grad, "grad")
        scaler = getattr(getattr(torch, "amp", None), "GradScaler", None)
        self.hook_plainly_called(scaler or torch.cuda.amp.GradScaler, "step", "scaler")

        # Each new optimiser calls this, to wrap its class's step for PyTorch's own profiler.
        base = torch.optim.Optimizer
        name = (
            "_patch_step_function" if hasattr(base, "_patch_step_function") else "_hook_for_profile"
        )
        wrap_step = getattr(base, name)

        @functools.wraps(wrap_step)
        def wrap_and_hook_step(optimizer: Any) -> None:
            wrap_step(optimizer)
            self.guarded(self.hook_optimizer, optimizer)

        setattr(base, name, wrap_and_hook_step)

    def hook_optimizer(self, optimizer: Any) -> None:
        step = type(optimizer).step
        self.hook(getattr(step, "__wrapped__", step), "optimizer")
        self.call("note_optimizer", optimizer)

    def after_dynamo(self, module: Any) -> None:
        if self.is_started:
            # A class from PyTorch 2.4.
            converter = getattr(module, "ConvertFrameAssert", None)
            self.hook(converter.__call__ if converter else module._compile, "compiler")

    def after_inductor(self, module: Any) -> None:
        """A backward graph is compiled when it first runs, and so not within Dynamo."""
        if self.is_started:
            inner = getattr(module, "_compile_fx_inner", None)
            self.hook(inner or module.fx_codegen_and_compile, "compiler")

    def after_export(self, module: Any) -> None:
        """Exporting traces without Dynamo. Which of these there are depends on the version."""
        if self.is_started:
            functions: list[Any] = [
                getattr(module, name, None) for name in ("_export", "_export_for_training")
            ]
            functions.append(getattr(module.ExportedProgram, "run_decompositions", None))
            for function in (found for found in functions if found):
                # Its decorator calls it with *args, which Python 3.11 does not inline.
                self.hook(getattr(function, "__wrapped__", function), "compiler")


class ImportWatcher:
    """A finder that leaves the finding to the others, and acts once a module has been run."""

    def __init__(self, hooks: Hooks) -> None:
        self.hooks = hooks
        self.actions = {
            "torch": hooks.after_torch,
            "torch._dynamo.convert_frame": hooks.after_dynamo,
            "torch._inductor.compile_fx": hooks.after_inductor,
            "torch.export._trace": hooks.after_export,
        }
        # Another finder that defers to the rest would otherwise call this one for ever.
        self.searches: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        import _thread

        search = (_thread.get_ident(), name)
        if search in self.searches:
            return None
        self.searches.add(search)
        try:
            for finder in list(sys.meta_path):
                spec = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    self.hooks.guarded(self.watch, spec.loader, name)
                    return spec
            return None
        finally:
            self.searches.discard(search)

    def watch(self, loader: Any, name: str) -> None:
        run = loader.exec_module

        def run_and_act(module: Any) -> None:
            # A loader may serve many modules.
            if module.__name__ != name or name not in self.actions:
                run(module)
                return
            if name == "torch":
                self.hooks.guarded(self.hooks.before_torch)
            run(module)
            vars(loader).pop("exec_module", None)
            action = self.actions.pop(name, None)
            if action:
                self.hooks.guarded(action, module)

        loader.exec_module = run_and_act


def main() -> None:
    hooks = Hooks()
    watcher = ImportWatcher(hooks)
    # A .pth file can have imported it already.
    for name in [name for name in watcher.actions if name in sys.modules]:
        if name == "torch":
            hooks.guarded(hooks.before_torch)
        hooks.guarded(watcher.actions.pop(name), sys.modules[name])
    sys.meta_path.insert(0, watcher)


main()
