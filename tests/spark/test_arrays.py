import os
from pathlib import Path

from mloop.engines.spark.arrays import Depot, fetch
from mloop.fs.scratch import Scratch


def test_a_loop_sends_an_array_once_and_keeps_only_the_latest(write, tmp_path):
    depot, fixed, urls = Depot(), write("fixed", "same"), set()
    (store := tmp_path / "store").mkdir()

    def run(*paths, folder):
        offer, held = depot.offer(list(map(str, paths)), lambda: Scratch(str(store)))
        os.mkdir(folder)
        for _ in range(2):
            fetch(offer, "shared", folder)
        return offer, held

    slow, _held = run(write("slow", "early"), folder="slow job")
    for number in range(10):
        offer = run(fixed, write(f"weights-{number}", str(number)), folder=f"job-{number}")[0]
        urls.add(offer.urls["fixed"])
        assert Path(f"job-{number}/weights-{number}").read_text() == str(number)
    assert len(urls) == 1 and Path("job-0/fixed").samefile("job-9/fixed")
    kept = {"fixed", "slow", *(f"weights-{number}" for number in range(6, 10))}
    assert set(os.listdir("shared")) == {path.name for path in store.glob("*/*")} == kept
    # A late task of the slow job knows nothing of the others' arrays, and must not take them away.
    fetch(slow, "shared", "slow job")
    assert Path("job-9/weights-9").read_text() == "9" and Path("slow job/slow").read_text() == "early"
