"""URLs, against an S3 server and a web server that the tests start on loopback."""

import functools
import gzip
import http.server
import logging
import secrets
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

import mloop
from mloop import fs
from mloop.base.errors import JobFailed, Refused
from mloop.fs import object_store
from mloop.fs.scratch import Scratch
from tests.support import EXAMPLES

ODD = "a b,c#d%20[e]*é::?'.txt"


class Gate:
    """Stands before moto to count requests, and to deny those outside a prefix as a policy would."""

    def __init__(self):
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.counts, self.allowed = Counter(), ""

    def __call__(self, environ, respond):
        request = Request(environ, populate_request=False)
        self.counts[request.method] += 1
        key = request.path[1:].partition("/")[2] or request.args.get("prefix", "")
        if key.startswith(self.allowed):
            return self.moto(environ, respond)
        request.get_data()
        denial = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
        return Response(denial, 403)(environ, respond)


@pytest.fixture(scope="module")
def gate():
    return Gate()


@pytest.fixture(scope="module")
def s3(gate):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, gate, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.port}"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        yield boto3.client("s3", endpoint_url=endpoint)
    s3fs.S3FileSystem.clear_instance_cache()
    server.shutdown()


class Bucket:
    """A new bucket, seen through Amazon's own client."""

    def __init__(self, client):
        self.client, self.name = client, f"bucket-{secrets.token_hex(4)}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def objects(self):
        keys = [entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", ())]
        return {key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


def test_a_job_reads_and_writes_s3_and_leaves_nothing_else(bucket, on_local):
    given = {
        "in/": b"",
        f"in/{ODD}": b"a b\nb\n",
        "in/deep/x.gz": gzip.compress(b"c b"),
        "in/_SUCCESS": b"no",
    }
    for key, data in given.items():
        bucket.put(key, data)
    on_local(
        "run",
        EXAMPLES / "wordcount.py",
        f"{bucket.url}/in",
        "-o",
        f"{bucket.url}/new/out",
        "--split-size",
        "3",
    )
    assert bucket.objects() == {**given, "new/out/_SUCCESS": b"", "new/out/part-00000": b"a\t1\nb\t3\nc\t1\n"}


def lines(path):
    return sorted(line for _, line in mloop.Job().run(path, workers=0))


def test_every_object_is_read_whatever_its_key(bucket):
    keys = ["in//a", "in/a", "in/b//c", "in/b///d/e", "in/day/f", "in/both", "in/both/g", "in/_day=1/h"]
    for key in keys:
        bucket.put(key, key.encode())
    for marker in ("in/day", "in/day/", "in/day_$folder$", "in_$folder$", "in/empty_$folder$", "in/b//"):
        bucket.put(marker, b"")
    for given in ("in", "in/", "in/*", "i*", "in/**/*"):
        assert lines(f"{bucket.url}/{given}") == sorted(keys), given
    assert lines(f"{bucket.url}/in/day") == ["in/day/f"]
    assert (lines(f"{bucket.url}/in/both"), lines(f"{bucket.url}/in/both/")) == (["in/both"], ["in/both/g"])
    assert lines(f"{bucket.url}/in//a") == ["in//a"]
    bucket.put("/top", b"/top")
    assert lines(bucket.url) == sorted([*keys, "/top"])
    with pytest.raises(FileExistsError):
        fs.get(f"{bucket.url}/in")
    bucket.put("in/full/", b"data")
    with pytest.raises(Refused, match="in/full/: this object holds data"):
        lines(f"{bucket.url}/in")


def test_a_small_input_costs_one_request(bucket, gate):
    def requests(files):
        for n in range(files):
            bucket.put(f"{files}/day={n}/part", b"x")
        gate.counts.clear()
        assert lines(f"{bucket.url}/{files}") == ["x"] * files
        return gate.counts.copy()

    assert requests(30) - requests(10) == {"GET": 20}


@pytest.mark.parametrize("change", ["changed", "was removed"])
def test_an_input_that_changes_is_detected(bucket, change):
    def mapper(*_):
        fs.open(url, "wb").close() if change == "changed" else fs.remove(url)

    url = f"{bucket.url}/in/a"
    bucket.put("in/a", b"x")
    with pytest.raises(JobFailed, match=f"in/a {change} while the job ran"):
        mloop.Job(mapper).run(f"{bucket.url}/in", workers=0)


@pytest.mark.parametrize("output", ["team/out", "team/new/deep/out"])
def test_a_policy_for_one_prefix_is_enough(bucket, gate, monkeypatch, output):
    with monkeypatch.context() as patch:
        patch.setattr(gate, "allowed", "team/")
        for _ in range(2):
            mloop.Job(reducers=1).run(mloop.items("x"), f"{bucket.url}/{output}", workers=0, overwrite=True)
        assert lines(f"{bucket.url}/team") == ["0\tx"]
        with pytest.raises(Refused, match="cannot use output .*(Forbidden|Denied)"):
            mloop.Job().run(mloop.items("x"), f"{bucket.url}/other/out", workers=0)
    assert bucket.objects() == {f"{output}/part-00000": b"0\tx\n", f"{output}/_SUCCESS": b""}


def test_a_tree_goes_there_and_back(bucket, write):
    files = [write(f"books/{name}", name) for name in (ODD, "old/b.txt", "_notes")]
    write("books/nothing", "")
    fs.put("books", f"{bucket.url}/new/books")
    assert fs.glob(f"{bucket.url}/new/**/b.*") == [f"{bucket.url}/new/books/old/b.txt"]
    fs.get(f"{bucket.url}/new/books", "back")
    assert [(entry.path[4:], entry.size) for entry in fs.walk("back") if not entry.is_dir] == [
        (entry.path[5:], entry.size) for entry in fs.walk("books") if not entry.is_dir
    ]
    assert bucket.objects().items() >= {(f"new/books/{f.name}", f.read_bytes()) for f in files[::2]}


def test_overwriting_replaces_only_after_success(bucket):
    out, old = f"{bucket.url}/out", {"out/part-00007": b"old", "out/_SUCCESS": b"", "outer": b"other"}
    for key, data in old.items():
        bucket.put(key, data)
    with pytest.raises(Refused, match="already exists"):
        mloop.Job().run(mloop.items([0]), out, workers=0)
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        mloop.Job(lambda k, v: [(k, 1 / v)]).run(mloop.items([0]), out, workers=0, overwrite=True)
    assert bucket.objects() == old
    mloop.Job(reducers=1).run(mloop.items(["x"]), out, workers=0, overwrite=True)
    assert bucket.objects() == {"out/part-00000": b"0\tx\n", "out/_SUCCESS": b"", "outer": b"other"}


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_tables_go_there_and_back(bucket, format):
    bucket.put("out/", b"")
    mloop.Job(writer=format, reducers=2).run(mloop.items([{"a": "x\ny"}]), f"{bucket.url}/out/", workers=0)
    result = mloop.Job(reader=format).run(f"{bucket.url}/out/part-*", workers=0, split_records=1)
    assert [row["a"] for _, row in result] == ["x\ny"]


def test_files_and_directories(bucket):
    folder = f"{bucket.url}/{ODD}"
    fs.mkdir(folder)
    assert fs.stat(folder).is_dir
    assert fs.ls(folder) == []
    data = secrets.token_bytes(700_000)
    with fs.open(f"{folder}/{ODD}", "wb") as file:
        file.write(data)
    assert fs.ls(folder) == [fs.stat(f"{folder}/{ODD}")]
    with pytest.raises(OSError, match="not empty"):
        fs.remove(folder)
    with pytest.raises(FileExistsError):
        fs.open(f"{folder}/{ODD}", "xb").close()
    fs.rename(folder, f"{bucket.url}/moved")
    with fs.open(f"{bucket.url}/moved/{ODD}", "rb") as file:
        assert (file.seek(-9, 2), file.read(), file.seek(5), file.read()) == (699_991, data[-9:], 5, data[5:])
    with pytest.raises(FileNotFoundError, match="missing"):
        fs.open(f"{bucket.url}/missing", "rb")
    with pytest.raises(PermissionError):
        fs.remove(bucket.url, recursive=True)
    fs.remove(f"{bucket.url}/moved", recursive=True)
    Scratch(bucket.url).remove()
    assert bucket.objects() == {}


def test_a_missing_bucket_is_not_created(s3):
    with pytest.raises(Refused, match="no-such-bucket"):
        mloop.Job().run(mloop.items([1]), "s3://no-such-bucket/out", workers=0)
    assert "no-such-bucket" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]


def test_of_two_renames_to_one_name_one_wins_whole(bucket, monkeypatch):
    monkeypatch.setattr(object_store, "LOCK_SECONDS", 6)
    for run in "ab":
        for part in range(3):
            bucket.put(f"{run}/{run}{part}", b"")
    with ThreadPoolExecutor() as pool:
        renames = [pool.submit(fs.rename, f"{bucket.url}/{run}", f"{bucket.url}/out") for run in "ab"]
    assert {type(rename.exception()) for rename in renames} == {type(None), FileExistsError}
    assert [key[4:] for key in bucket.objects() if key.startswith("out/")] in (
        ["a0", "a1", "a2"],
        ["b0", "b1", "b2"],
    )


def test_a_dead_clients_lock_expires(bucket, monkeypatch):
    monkeypatch.setattr(object_store, "LOCK_SECONDS", 0.3)
    bucket.put(".mloop-lock-out", b"1")
    bucket.put("a/x", b"x")
    fs.rename(f"{bucket.url}/a", f"{bucket.url}/out")
    assert bucket.objects() == {"out/x": b"x"}


def test_a_web_server_without_ranges(write, tmp_path):
    lines = [f"{number:099}" for number in range(3000)]
    write("in.txt", "\n".join(lines))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert [
                line for _, line in mloop.Job().run(f"{url}/in.txt", workers=0, split_size="100K")
            ] == lines
            with pytest.raises(Refused, match="does not exist"):
                mloop.Job().run(f"{url}/missing.txt", workers=0)
        finally:
            server.shutdown()


def test_an_unknown_scheme_is_refused():
    with pytest.raises(Refused, match="cannot use nowhere:// URLs"):
        mloop.Job().run("nowhere://a/b", workers=0)
