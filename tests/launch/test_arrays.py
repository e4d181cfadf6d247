import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcmpi import InputError
from pcmpi.launch.slurm.arrays import job_arrays
from pcmpi.launch.slurm.site import Site
from pcmpi.store.plan import Task
from tests.support import CHECKOUT, pcmpi

TASKS = [
    Task(f"{stage}/{k}", stage, "", "", algorithm=("de", "aco")[k % 2])
    for stage, count in (("train", 133), ("tune", 40), ("report", 1))
    for k in range(count)
]


@given(st.integers(1, 200), st.integers(4, 300) | st.just(math.inf), st.integers(1, 9))
def test_arrays_keep_within_the_limits_and_lose_no_task(size, slots, pack):
    resources = {"train": {"pack": pack, "aco": {"minutes": 500}}}
    arrays = job_arrays(TASKS, Site(max_array_size=size, resources=resources), slots)
    elements = [element for array in arrays for element in array.elements]
    assert sorted(task.key for element in elements for task in element) == sorted(
        t.key for t in TASKS
    )
    assert len(elements) <= slots
    assert all(len(array.elements) <= size and array.minutes <= 1440 for array in arrays)
    if slots == math.inf:
        assert max(map(len, elements)) <= pack


def test_a_queue_with_no_room_is_named():
    with pytest.raises(InputError, match="at least 3 jobs"):
        job_arrays(TASKS, Site(), 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('partition = "a\\nrm -rf x"', "partition = "),
        ("[resources.trian]", "did you mean 'train'"),
        ("[resources.train]\nminuts = 3", "did you mean 'minutes'"),
        ("[resources.train.aco]\nnodes = 0", "nodes = 0"),
    ],
)
def test_bad_site_profiles_are_refused(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Site.read(tmp_path / "site.toml")


@pytest.mark.parametrize(
    "site", sorted(CHECKOUT.glob("hpc/sites/*.toml")), ids=lambda path: path.stem
)
def test_a_dry_run_prints_scripts_and_costs_and_writes_nothing(tmp_path, site):
    text = pcmpi("submit", "demo", "-o", tmp_path / "out", "--site", site, "--dry-run").stdout
    assert all(
        part in text
        for part in ("#SBATCH --array=", "--mpi=pmi", "CPU-hours requested", "Disk needed")
    )
    assert not (tmp_path / "out").exists()
