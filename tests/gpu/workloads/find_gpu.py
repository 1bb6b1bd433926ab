"""Prints "GPU" and the name of CUDA's first device, or why there is none."""

import ctypes


def find_gpu() -> str:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no libcuda.so.1"
    name = ctypes.create_string_buffer(256)
    if error := driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        return f"the driver gives error {error}"
    return f"GPU {name.value.decode()}"


if __name__ == "__main__":
    print(find_gpu())
