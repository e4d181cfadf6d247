import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pcmpi import InputError
from pcmpi.launch.slurm.arrays import job_arrays
from pcmpi.launch.slurm.scripts import Script
from pcmpi.launch.slurm.site import Site
from pcmpi.store.plan import OUTPUT_KINDS, StudyTask
from pcmpi.study.durations import Work
from tests.support import CHECKOUT, pcmpi

TASKS = [
    StudyTask(f"{stage}/{k}", stage, "", "", algorithm=("de", "aco")[k % 2], ranks=ranks)
    for stage, count, ranks in (("train", 133, 4), ("tune", 40, 1), ("report", 1, 1))
    for k in range(count)
]


def script(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    site = Site.read(tmp_path / "site.toml")
    (array,) = job_arrays(TASKS[:1], lambda task: None, site)
    return Script(tmp_path, site, array, "name", ["-V"]).text


@given(
    st.integers(1, 200),
    st.integers(1, 300) | st.just(math.inf),
    st.integers(0, 9),
    st.none() | st.builds(Work, st.floats(0, 1e5), st.floats(0, 1e5)),
)
def test_arrays_keep_within_the_limits_and_the_order_and_lose_no_task(size, slots, pack, work):
    resources = {"train": {"pack": pack, "aco": {"minutes": 500}}}
    site = Site(max_array_size=size, resources=resources)
    arrays = job_arrays(TASKS, lambda task: work, site, slots)
    elements = [element for array in arrays for element in array.elements]
    assert sorted(t.key for element in elements for t in element) == sorted(t.key for t in TASKS)
    assert len(elements) <= slots
    assert len(arrays) <= 4 * 8
    assert all(len(array.elements) <= size and array.minutes <= 1440 for array in arrays)
    assert [array.phase for array in arrays] == sorted(array.phase for array in arrays)
    for array in arrays:
        assert len(array.stages) == 1 or len(array.elements) == 1
        assert array.stages == [stage for stage in OUTPUT_KINDS if stage in array.stages]
        assert all(task.ranks <= array.ranks for tasks in array.elements for task in tasks)


@given(st.floats(1, 30_000), st.integers(2, 15))
@example(90, 2)
def test_a_request_is_between_two_and_three_times_the_estimate(seconds, minimum):
    tasks, work = TASKS[:133], Work(seconds)
    (array,) = job_arrays(tasks, lambda task: work, Site(min_minutes=minimum))
    needed = 133 * 4 * work.seconds(1) / 3600
    assert array.cpu_hours >= 2 * needed
    assert array.cpu_hours <= 3 * needed or len(array.elements) == 1


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        ("", "--mem=8192M", "wckey"),
        ('memory = "cpu"', "--mem-per-cpu=2048M", "--mem="),
        ('memory = "none"', "--export=NONE", "--mem"),
        ('sbatch = { mem_per_gpu = "4G" }', "--mem-per-gpu=4G", "--mem="),
        ('constraint = "[a*1&b*1]"', "--constraint='[a*1&b*1]'", "--qos"),
        ("sbatch = { exclusive = true, requeue = false }", "#SBATCH --exclusive\n", "--requeue"),
        ('sbatch.gres = "a:1"\nresources.train.de.sbatch.gres = "b:2"', "--gres=b:2", "a:1"),
        ("node_cpus = 3", "--ntasks-per-node=2", "--nodes=1"),
    ],
)
def test_a_profile_decides_every_option(tmp_path, text, present, absent):
    header = script(tmp_path, text).replace(str(tmp_path), "")
    assert present in header
    assert absent not in header


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('partition = "a\\nrm -rf x"', "partition = "),
        ('sbatch.comment = "a\\nrm -rf x"', "one line of text"),
        ('sbatch.time = "1:00:00"', "use the key minutes"),
        ('sbatch.M = "other"', "not the long name"),
        ('sbatch.clusters = "a,b"', "one cluster"),
        ("[resources.trian]", "did you mean 'train'"),
        ("[resources.train]\nminuts = 3", "did you mean 'minutes'"),
        ("[resources.train.aco]\nnodes = 0", "nodes = 0"),
    ],
)
def test_bad_site_profiles_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        script(tmp_path, text)


@pytest.mark.parametrize(
    "site", sorted(CHECKOUT.glob("hpc/sites/*.toml")), ids=lambda path: path.stem
)
def test_a_dry_run_prints_scripts_and_costs_and_writes_nothing(tmp_path, site):
    text = pcmpi("submit", "demo", "-o", tmp_path / "out", "--site", site, "--dry-run").stdout
    assert all(part in text for part in ("--mpi=pmi", "CPU-hours requested", "Disk needed"))
    assert not (tmp_path / "out").exists()


def test_a_path_that_slurm_would_rewrite_is_refused(tmp_path):
    site = CHECKOUT / "hpc/sites/university.toml"
    command = ("submit", "demo", "-o", tmp_path / "50%j", "--site", site, "--dry-run")
    assert "'%'" in pcmpi(*command, succeeds=False).stderr
