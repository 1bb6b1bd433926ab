import pytest
from harness import OS_CALLS, profile, report
from kit import needs_kit, nsys_profile

pytestmark = [needs_kit, pytest.mark.unsanitized]


@pytest.mark.full
def test_nsys_sees_the_same_known_calls():
    profile(OS_CALLS, "known")
    flags = "-t osrt -s none --cpuctxsw none --export sqlite -o theirs"
    nsys_profile(*flags.split(), OS_CALLS, "known")
    ours, theirs = (
        {row["Name"]: row for row in report("osrt_sum", path)}
        for path in ("t.sqlite", "theirs.sqlite")
    )
    for name in ("nanosleep", "read", "pthread_mutex_lock"):
        assert ours[name]["Num Calls"] == theirs[name]["Num Calls"]
        assert ours[name]["Med (ns)"] == pytest.approx(theirs[name]["Med (ns)"], rel=0.5)
