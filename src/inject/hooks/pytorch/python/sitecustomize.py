"""`gpuprof profile --pytorch` puts this folder on PYTHONPATH, so Python runs this as it starts.

Every Python that the program starts does, so even Python 2 must be able to parse it.
"""

import os
import sys


def main():  # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    for entry in list(sys.path):
        if os.path.abspath(entry) == folder:
            sys.path.remove(entry)
    # The oldest that can parse the script, which then says whether this one can be hooked.
    if os.environ.get("GPUPROF_PYTORCH") and sys.version_info[:2] >= (3, 7):  # noqa: UP036
        # Not imported, so that the program finds nothing new in sys.modules.
        path = os.path.join(folder, "gpuprof_pytorch.py")
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec")
        names = {"__name__": "gpuprof_pytorch", "__file__": path}
        exec(code, names)


main()

# Now the one that this hides. If there is none, Python expects the ImportError. Python 2 would
# clear this module as soon as nothing held it.
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
