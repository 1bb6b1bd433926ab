"""Calls the real cuBLAS, cuDNN and NCCL with arguments that they reject, so no GPU is needed."""

import ctypes
import ctypes.util

import nvtx


def load(name):
    return ctypes.CDLL(ctypes.util.find_library(name), mode=ctypes.RTLD_LOCAL)


with nvtx.annotate("step"):
    cudnn = load("cudnn")
    print(cudnn.cudnnGetVersion(), cudnn.cudnnConvolutionForward(*[None] * 13))
    print([cudnn.cudnnBackendExecute(None, None, None) for _ in range(3)])
    print(load("cublas").cublasSgemm_v2(*[None] * 14))
    print(load("cublasLt").cublasLtMatmul(*[None] * 16))
    print(load("nccl").ncclAllReduce(None, None, ctypes.c_size_t(1000), 7, 2, None, None))
