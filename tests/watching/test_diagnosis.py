import pytest

from mloop.watching.diagnosis import diagnose
from tests.watching.histories import add_job, new_session


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({}, {}),
        ({"reduces": (19, 1), "partitions": [95_000, 5000]}, {"Skew": 9}),
        ({"reduces": (0.02, 0.01), "partitions": [95, 5]}, {}),
        ({"groups": 5}, {"No combiner": 5}),
        ({"groups": 5, "has_combiner": True}, {}),
        ({"maps": (20,)}, {"Too few splits": 10}),
        ({"maps": (0.1,)}, {}),
        ({"maps": (20,), "unsplittable": ["a.gz"]}, {"An unsplittable file": 10}),
        ({"maps": (20, 1, 1)}, {"A slow map task": 9}),
        ({"reduces": (20,)}, {"Too few reducers": 10}),
        ({"maps": (20,), "reduces": (20,), "slots": 1}, {}),
        ({"maps": (500, 500), "groups": 5}, {}),
        ({"maps": (20,), "reused": True}, {}),
    ],
)
def test_findings_and_their_costs(shape, expected):
    findings = diagnose([add_job(new_session(0), **shape)])
    assert {finding.title: finding.seconds for finding in findings} == pytest.approx(expected, abs=0.01)


def test_rounds_share_a_finding_and_the_costliest_is_first():
    session = new_session(0)
    add_job(session, maps=(30,), name="once")
    rounds = [add_job(session, reduces=(n, 1), partitions=[95_000, 5000], name="loop") for n in (11, 21, 11)]
    skew, splits = diagnose(session.jobs)
    assert (skew.title, splits.title) == ("Skew", "Too few splits")
    assert skew.seconds == pytest.approx(20)
    assert len(skew.jobs) == 3
    assert skew.jobs[0] is rounds[1]
