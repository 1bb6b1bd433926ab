"""topo beside what nvidia-smi printed on real machines."""

import re

import machines
import pytest
from harness import gpuprof
from kit import KIT, needs_kit


@needs_kit
@pytest.mark.parametrize("name", ["h100", "rtx4080s"])
def test_the_matrix_has_the_words_of_nvidia_smi(name):
    capture = (KIT / f"corpus/smi/{name}.capture.txt").read_text()
    section = re.search(r"\$ nvidia-smi topo -m\n#+\n(.*?)\n\n#", capture, re.S)[1]
    wanted = re.sub(r"\x1b\[\dm", "", section)
    last_cpu = int(re.search(r"\t0-(\d+)\t", wanted)[1])
    machine = machines.one_gpu(cpus=list(range(last_cpu + 1)), numa_nodes=[0])
    found = gpuprof("topo", "-m", env=machine.env()).stdout
    assert found.split("Legend:")[0].split() == wanted.split("Legend:")[0].split()
    assert set(re.findall(r"(\S+) +=", wanted)) <= set(re.findall(r"(\S+) +=", found))
