"""Makes up the JSON of the PyTorch profiler. Times are microseconds from START."""

import json
from pathlib import Path

START = 7_000_000_000
# Its data sheet gives 312 TFLOP/s in 16 bits, 156 in TF32 and 19.5 in fp32, and 1,555 GB/s.
A100 = {
    "name": "NVIDIA A100-SXM4-40GB",
    "totalGlobalMem": 40 << 30,
    "numSms": 108,
    "computeMajor": 8,
    "computeMinor": 0,
}


class PytorchTrace:
    def __init__(self, pid=50, label="", device=0):
        self.pid, self.label, self.device = pid, label, device
        self.events = []
        self.correlation = 0
        self.gpu = None

    def add(self, category, name, start, duration, tid=None, pid=None, ph="X", args=None):
        pid = self.pid if pid is None else pid
        event = {"ph": ph, "cat": category, "name": name, "ts": START + start, "dur": duration}
        event |= {"pid": f"{self.label}{pid}" if self.label else pid, "tid": tid or self.pid}
        self.events.append(event | {"args": args or {}})
        return self.events[-1]

    def call(self, name, start, duration=5, tid=None):
        self.correlation += 1
        return self.add(
            "cuda_runtime", name, start, duration, tid, args={"correlation": self.correlation}
        )

    def on_gpu(self, category, name, start, duration, stream=7, **args):
        args |= {"device": self.device, "stream": stream, "correlation": self.correlation}
        return self.add(category, name, start, duration, stream, self.device, args=args)

    def launch(self, name, start, duration, tid=None, stream=7):
        """Gives the kernel, which starts 10 us after its call."""
        self.call("cudaLaunchKernel", start, tid=tid)
        return self.on_gpu("kernel", name, start + 10, duration, stream)

    def operator(self, name, start, duration, dims, types="float", concrete=(), tid=None):
        """`types` is a list, or the one type of all the tensors."""
        if isinstance(types, str):
            types = [types if shape else "Scalar" for shape in dims]
        args = {"Input Dims": dims, "Input type": types, "Concrete Inputs": list(concrete)}
        return self.add("cpu_op", name, start, duration, tid, args=args)

    def python(self, name, start, duration, tid=None):
        return self.add("python_function", name, start, duration, tid)

    def steps(self, count, kernel="gemm"):
        """Each takes 1 ms and has one kernel of 900 us. Gives those."""
        kernels = []
        for step in range(count):
            self.add("user_annotation", f"step {step}", 1000 * step, 990)
            kernels.append(self.launch(kernel, 1000 * step + 10, 900))
        return kernels

    def text(self, indent=None):
        devices = {"deviceProperties": [{"id": self.device, **self.gpu}]} if self.gpu else {}
        document = {"schemaVersion": 1, **devices, "traceEvents": self.events}
        return json.dumps(document, indent=indent)

    def save(self, path="t.json"):
        Path(path).write_text(self.text())
        return path
