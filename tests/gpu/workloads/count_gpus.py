"""Prints the number of CUDA's devices, which is 0 if the driver fails."""

import ctypes

driver = ctypes.CDLL("libcuda.so.1")
count = ctypes.c_int()
driver.cuInit(0)
driver.cuDeviceGetCount(ctypes.byref(count))
print(count.value)
