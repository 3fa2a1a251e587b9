import os
from pathlib import Path

from mloop.engines.spark.depot import Depot, fetch
from mloop.fs.scratch import Scratch
from mloop.shipping.layers import files_layer


def test_a_loop_sends_a_file_once_and_keeps_only_the_latest(write, tmp_path):
    depot, fixed, sent = Depot(), write("fixed", "same"), set()
    (store := tmp_path / "store").mkdir()

    def offered(text):
        layer = files_layer("files", {"side.txt": Path(write("side.txt", text))})
        arrays = [str(fixed), str(write(f"weights-{text}", text))]
        return depot.offer(arrays, [layer], lambda: Scratch(str(store)))

    def content(folders, text):
        files = f"{folders['files']}/side.txt", f"{folders[f'array-weights-{text}']}/weights-{text}"
        return {Path(file).read_text() for file in files}

    slow, _held = offered("slow")
    early = fetch(slow, "node")
    for text in "01234567809":
        offer = offered(text)[0]
        assert content(latest := fetch(offer, "node"), text) == {text}
        sent.add((offer.arrays[0], os.stat("node/fixed").st_mtime_ns))
    assert len(sent) == 1 and content(early, "slow") == {"slow"}
    assert os.stat(f"{early['files']}/side.txt").st_mode & 0o777 == 0o500
    # A late task of the slow job knows nothing of the others' files, and must not take them away.
    assert fetch(slow, "node") == early and content(latest, "9") == {"9"}
    kept = set(os.listdir("node"))
    assert kept == {path.name for path in store.glob("*/*")}
    layers = {name for name in kept if name.startswith("files-")}
    assert len(layers) == 5 and kept - layers == {"fixed", *(f"weights-{text}" for text in ("slow", *"7809"))}
