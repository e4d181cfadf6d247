import errno
import fcntl
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcmpi
from pcmpi.search.setup import Setup
from pcmpi.store import files, pool
from pcmpi.store.claims import ClaimError, Owner, TaskState
from pcmpi.store.policies import StoredPolicy, read_policy, write_policy
from tests.support import untrained, wait_for

PROBLEM = pcmpi.problem("cec2017:f5:d10")


def test_records_come_back_as_written(tmp_path):
    attributes = {
        "text": "é",
        "number": 3,
        "flag": True,
        "table": {"a": [1, None]},
        "nothing": None,
    }
    files.write(tmp_path / "a.h5", "test", attributes, {"g/names": ["α", "b"], "x": np.eye(2)})  # noqa: RUF001
    record = files.read(tmp_path / "a.h5", "test")
    assert attributes.items() <= record.attributes.items()
    assert record.group("g")["names"].tolist() == ["α", "b"]  # noqa: RUF001
    assert {"numba", "cpu"} <= record.attributes["made_with"].keys()


def test_reading_needs_no_lock(tmp_path):
    files.write(path := tmp_path / "a.h5", "test", {}, {"x": [1]})
    with path.open("rb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert files.read(path, "test").arrays["x"] == 1


def test_a_writer_killed_while_writing_leaves_the_earlier_file_whole(tmp_path):
    files.write(path := tmp_path / "a.h5", "test", {}, {"x": np.zeros(3)})
    program = (
        "import sys, pathlib, numpy; from pcmpi.store import files\n"
        "while True: files.write(pathlib.Path(sys.argv[1]), 'test', {}, {'x': numpy.zeros(10**7)})"
    )
    with subprocess.Popen([sys.executable, "-c", program, path]) as writer:
        wait_for(lambda: list(tmp_path.glob(".*.tmp")), pause=0.001)
        writer.kill()
    assert not files.read(path, "test").arrays["x"].any()
    files.remove_leftovers(tmp_path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_is_named_and_loses_nothing(small_disk):
    files.write(path := small_disk / "a.h5", "test", {}, {"x": [1]})
    with pytest.raises(pcmpi.InputError, match=r"a\.h5: No space left on device"):
        files.write(path, "test", {}, {"x": np.ones(4_000_000)})
    assert files.read(path, "test").arrays["x"] == 1
    assert list(small_disk.iterdir()) == [path]


def test_a_later_format_is_refused(tmp_path):
    files.write(path := tmp_path / "a.h5", "test", {}, {})
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(pcmpi.InputError, match="format version 2"):
        files.read(path, "test")


@given(st.text(), st.text())
def test_slugs_are_safe_and_distinct(one, other):
    assert set(files.slug(one)) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-.")
    assert files.slug(one)[0] not in ".-"
    assert (files.slug(one) == files.slug(other)) == (one == other)


@pytest.fixture
def policy_file(tmp_path):
    policy = StoredPolicy(untrained(Setup("de"), PROBLEM), "de", {"strategy": "best/1/bin"}, {})
    write_policy(tmp_path / "policy.h5", policy)
    return tmp_path / "policy.h5"


def test_a_policy_file_brings_its_variant(policy_file):
    policy, options = read_policy(policy_file).controller, {"strategy": "best/1/bin"}
    direct = pcmpi.evaluate("de", PROBLEM, policy, 3, 20, options=options).best
    np.testing.assert_array_equal(pcmpi.evaluate("de", PROBLEM, policy_file, 3, 20).best, direct)


def test_a_policy_for_another_algorithm_is_refused_by_name(policy_file):
    with pytest.raises(pcmpi.InputError, match=r"policy\.h5 is a policy for de, not fss"):
        pcmpi.evaluate("fss", PROBLEM, policy_file)


@pytest.mark.parametrize("damage", ["truncated", "one bit", "text"])
def test_a_corrupt_policy_file_is_refused_by_name(policy_file, damage):
    content = bytearray(policy_file.read_bytes())
    content[content.index(read_policy(policy_file).controller.weights.tobytes()) + 40] ^= 1
    damaged = {"truncated": content[:3000], "one bit": content, "text": b"hello"}[damage]
    policy_file.write_bytes(damaged)
    with pytest.raises(pcmpi.InputError, match=r"policy\.h5 is (a )?damaged"):
        pcmpi.minimize(sum, [(0, 1)], algorithm="de", controller=policy_file)


def test_a_policy_file_cannot_choose_what_is_imported(policy_file):
    policy = read_policy(policy_file)
    policy.controller.architecture = replace(policy.controller.architecture, state="this:s")
    write_policy(policy_file, policy)
    with pytest.raises(pcmpi.InputError, match="import its module first"):
        pcmpi.evaluate("de", PROBLEM, policy_file)
    assert "this" not in sys.modules


def test_only_committed_parts_reach_the_pool_and_a_merge_can_be_repeated(tmp_path):
    store, stack = pool.ScenarioStore(tmp_path), untrained(Setup("de"), PROBLEM, members=6)

    def write_epoch(epoch):
        for rank in range(2):
            entry = pool.PooledPolicy(
                stack[2 * epoch + rank :][:1], {"epoch": epoch, "worker": rank}
            )
            store.write_part(epoch + 1, rank, [entry], {"x": np.array([epoch, rank])})

    write_epoch(0)
    store.commit({"epochs": 1})
    write_epoch(1)
    assert store.read_state(1)["x"].tolist() == [0, 1]
    for epochs in (1, 1, 2, 3):
        if epochs > 1:
            write_epoch(epochs - 1)
            store.commit({"epochs": epochs})
        store.merge(2, {"epochs": epochs})
        ((_, stored),) = pool.read_stacks(tmp_path, range(2 * epochs))
        np.testing.assert_array_equal(stored.weights, stack.weights[: 2 * epochs])
        assert store.read_state(1)["x"].tolist() == [epochs - 1, 1]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_live_claim_is_refused_and_a_dead_one_goes_to_one_taker(tmp_path):
    state, me = TaskState(tmp_path, "train/de"), Owner.this_process()
    state.claim(replace(me, born=me.born - 100))

    def take(_):
        try:
            return state.claim(me)
        except ClaimError:
            return None

    with ThreadPoolExecutor(8) as threads:
        (winner,) = filter(None, threads.map(take, range(8)))
    with pytest.raises(ClaimError, match=f"already being run by process {me.pid}"):
        state.claim(me)
    winner.release()
    assert state.owner() is None


@pytest.mark.parametrize(
    ("job_runs", "silence", "alive"),
    [(True, 999, True), (False, 0, False), (None, 0, True), (None, 999, False)],
)
def test_an_owner_elsewhere_lives_by_its_job_or_else_its_heartbeat(
    tmp_path, job_runs, silence, alive
):
    owner = Owner("another-node", 1, 0.0, job="7_1", heard=time.time() - silence)
    assert TaskState(tmp_path, "task", lambda owner: job_runs).is_alive(owner) == alive


@pytest.mark.parametrize("stale_reads", [1, 99])
def test_a_stale_nfs_handle_does_not_kill_an_owner(tmp_path, monkeypatch, stale_reads):
    state, read = TaskState(tmp_path, "task"), Path.read_bytes
    claim, failures = state.claim(Owner.this_process()), iter(range(stale_reads))

    def stale(path):
        if next(failures, None) is not None:
            raise OSError(errno.ESTALE, "Stale file handle")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", stale)
    with pytest.raises(ClaimError):
        state.claim(Owner.this_process())
    claim.release()


def test_an_owner_that_was_given_up_for_dead_stops(tmp_path):
    state = TaskState(tmp_path, "task", lambda owner: False)
    first = state.claim(Owner("a lost host", 1, 0.0, job="7", since=time.time()))
    second = state.claim(Owner.this_process())

    def is_stopped():
        try:
            return first.report(0.5)
        except ClaimError:
            return True

    wait_for(is_stopped, 30)
    first.release()
    assert state.owner().pid == os.getpid()
    second.release()


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_the_user_holds_open_can_be_loaded(policy_file, mode):
    with h5py.File(policy_file, mode):
        assert read_policy(policy_file).algorithm == "de"


def test_a_policy_object_cannot_choose_what_is_imported_either(policy_file):
    policy = read_policy(policy_file).controller
    policy.architecture = replace(policy.architecture, state="this:s")
    for count in (1, 2):
        with pytest.raises(pcmpi.InputError, match="import its module first"):
            pcmpi.evaluate("de", PROBLEM, policy, workers=count)
    assert "this" not in sys.modules
