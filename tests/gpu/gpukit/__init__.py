"""The GPU kit's machinery. docs/gpu-kit.md describes the kit."""

from pathlib import Path

KIT = Path(__file__).resolve().parent.parent
GPUPROF = KIT / "gpuprof/bin/gpuprof"
PROGRAMS = KIT / "programs"
WORKLOADS = KIT / "workloads"
