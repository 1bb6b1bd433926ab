"""Questions that probes put to CUPTI itself, with no gpuprof."""

from collections import Counter

import pytest
from gpukit import cost, needs
from gpukit.commands import ask_cupti
from gpukit.plugin import note

pytestmark = needs.gpu()


@pytest.mark.question("Do driver calls within a runtime call get records, and with which ids?")
def test_nested_driver_calls() -> None:
    seen = ask_cupti("nested_calls")
    note(f"CUPTI {seen['cupti_version']} made {seen['runtime_calls']} runtime records")
    note(f"Of {seen['driver_calls']} driver records:")
    for key, text in (
        ("same_id", "with a runtime call's id"),
        ("own_id", "nested, with their own"),
    ):
        note(f"{text}: {dict(Counter(seen.get(key, '').split())) or 'none'}")
    assert seen["kernels_with_a_runtime_call"] == "10"


@pytest.mark.question("Does a plain flush close a buffer that holds an incomplete record?")
def test_plain_flush() -> None:
    seen = {key: int(value) for key, value in ask_cupti("plain_flush").items()}
    assert seen["spin_was_running"], "the long kernel ended too soon to tell"
    later = seen["after_second_flush"] - seen["after_first_flush"]
    note(f"{'Yes' if seen['new_buffers'] else 'No'}: {seen['new_buffers']} new buffers were taken")
    note(f"While a kernel ran, a flush gave {seen['after_first_flush']} of 10 finished kernels")
    note(f"After 20 more had finished, a second flush gave {later}")
    assert seen["after_last_flush"] == 31, "plain flushes lost kernels"


@pytest.mark.question("What do CUDA_EVENT and OVERHEAD records add to each launch?")
def test_cost_of_more_kinds() -> None:
    seen = ask_cupti("record_cost")
    plain = [float(time) for time in seen["plain"].split()]
    baseline = cost.Estimate.of(plain)
    note(f"A launch and an event record take {cost.show_time(baseline)} without them")
    for kind in ("CUDA_EVENT", "OVERHEAD"):
        added = cost.added([float(time) for time in seen[kind].split()], plain)
        records = f"{seen[f'{kind}_records']} records in {seen['launches_each']} launches"
        note(f"{kind}: {cost.show_added(added, baseline)}, for {records}")
    assert int(seen["CUDA_EVENT_records"]) > 0, "the kind made no records, so nothing was measured"


@pytest.mark.question("On which thread, and in what order, do graph node callbacks come?")
def test_graph_node_callbacks() -> None:
    seen = ask_cupti("graph_nodes")
    callbacks = [text.split(",") for text in seen.get("callback", "").split()]
    for stage in dict.fromkeys(callback[0] for callback in callbacks):
        events = [
            f"{what} {int(node):x} ({thread} thread)" if node.isdigit() else what
            for during, what, thread, node in callbacks
            if during == stage
        ]
        note(f"In {stage}: {', '.join(events)}")
    kernels = seen.get("kernel_node", "").split()
    note(f"The kernels' records name {', '.join(f'{int(node):x}' for node in kernels)}")
    assert callbacks and len(kernels) == 3
