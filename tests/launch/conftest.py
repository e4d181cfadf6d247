import pytest

from tests.launch.cluster import Cluster, require_cluster
from tests.support import write_switched_study


@pytest.fixture
def cluster(tmp_path):
    require_cluster()
    started = Cluster(tmp_path)
    yield started
    started.control("stop")


@pytest.fixture(scope="session")
def local_run(once, long_training):
    """runs.csv from the login host. This machine's C library may round otherwise."""
    require_cluster()

    def run(folder):
        host = Cluster(folder)
        try:
            host.pcmpi("run", write_switched_study(folder, **long_training), "-o", host.out)
        finally:
            host.control("stop")

    return (once("login-host", run) / "runs.csv").read_text()
