import os
import subprocess
import sys
import time

from tests.support import python

DRAW = "import numpy; from pcmpi.core.random import streams; print(streams(numpy.ones(1, 'u8'), 0))"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    blocked = os.environ | {"PCMPI_CACHE_DIR": str(tmp_path / "file" / "cache")}
    assert python(DRAW, env=blocked) == python(DRAW)


def test_many_cold_processes_share_one_cache(tmp_path):
    shared = os.environ | {"PCMPI_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", DRAW]
    started = [
        subprocess.Popen(command, env=shared, stdout=subprocess.PIPE, text=True) for _ in range(4)
    ]
    outputs = {process.communicate()[0] for process in started}
    assert outputs == {python(DRAW, env=shared)}
    assert list(tmp_path.rglob("*.nbc"))


def test_processors_that_compile_at_once_never_share_a_file(tmp_path):
    def compiled_by(processor, folder):
        python(DRAW, env=os.environ | {"PCMPI_CACHE_DIR": str(folder)} | processor)
        return {path.relative_to(folder) for path in folder.rglob("*.nb?")}

    # Each starts from an empty cache, as it would in a race.
    own = compiled_by({}, tmp_path / "own")
    assert own.isdisjoint(compiled_by({"NUMBA_CPU_NAME": "generic"}, tmp_path / "generic"))
    written = {path: (tmp_path / "own" / path).stat().st_mtime_ns for path in own}
    assert compiled_by({}, tmp_path / "own") == own
    assert written == {path: (tmp_path / "own" / path).stat().st_mtime_ns for path in own}


def test_unused_kernels_are_pruned_and_nothing_else(tmp_path):
    def folder(name, file, days):
        (path := tmp_path / name / "core_1" / file).parent.mkdir(parents=True)
        path.touch()
        os.utime(tmp_path / name, (time.time() - days * 86_400,) * 2)
        return path

    folder("a" * 16, "random.bits-1.py311.1.nbc", days=20)
    kept = [
        folder("b" * 16, "random.bits-1.py311.1.nbc", days=2),
        folder("c" * 16, "notes.txt", days=20),
        folder("mine", "own.nbc", days=20),
    ]
    python(DRAW, env=os.environ | {"PCMPI_CACHE_DIR": str(tmp_path)})
    assert not (tmp_path / ("a" * 16)).exists()
    assert all(path.exists() for path in kept)


def test_only_a_terminal_hears_of_compiling_and_only_the_first_time(tmp_path):
    def heard(folder, stream):
        ours, theirs = stream()
        cache = os.environ | {"PCMPI_CACHE_DIR": str(tmp_path / folder)}
        subprocess.run([sys.executable, "-c", DRAW], env=cache, stderr=theirs, check=True)
        os.write(theirs, b"end")
        return os.read(ours, 999).count(b"compiling")

    assert [heard("a", os.openpty), heard("a", os.openpty), heard("b", os.pipe)] == [1, 0, 0]
