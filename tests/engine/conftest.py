import logging

import pytest


@pytest.fixture(scope="package")
def scheduler():
    """A cluster of two CPU worker processes that a run can join. A killed one is replaced."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
