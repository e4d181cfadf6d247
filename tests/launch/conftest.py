import pytest

from tests.launch.cluster import Cluster
from tests.support import write_switched_study


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    started.control("stop")


@pytest.fixture(scope="session")
def local_run(tmp_path_factory, long_training):
    """runs.csv from the login host. This machine's C library may round otherwise."""
    host = Cluster(tmp_path_factory.mktemp("local"))
    try:
        host.pcmpi("run", write_switched_study(host.folder, **long_training), "-o", host.out)
        return host.result()
    finally:
        host.control("stop")
