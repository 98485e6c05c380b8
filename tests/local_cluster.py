"""A real Ray cluster of two nodes, which listens on loopback and contacts nothing else."""

import os
import secrets
import signal
import sys
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from unittest import mock

import psutil


@contextmanager
def two_nodes():
    """Yield Ray's handle on the cluster. Each node has one core."""
    assert "ray" not in sys.modules, "Ray reads its settings when it is imported."
    # Not under pytest's folder, where the paths of Ray's sockets would be too long.
    with TemporaryDirectory(prefix="ray") as folder:
        settings = {
            # Everywhere, this means loopback. Otherwise Ray asks for the route to a public address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_AUTO_CONNECT": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": folder,
            "RAY_worker_niceness": "0",  # Or the other tests would starve its workers.
            "RAY_memory_monitor_refresh_ms": "0",  # It would judge the whole machine's memory.
        }
        with mock.patch.dict(os.environ, settings):
            from ray.cluster_utils import Cluster

            cluster, on_terminate = Cluster(), signal.getsignal(signal.SIGTERM)
            try:
                # Even with the dashboard and statistics off, this would probe cloud metadata.
                with mock.patch("ray._private.node.Node.start_api_server"):
                    add_node(cluster, include_dashboard=False, no_monitor=True)
                add_node(cluster)
                yield cluster
            finally:
                cluster.shutdown()
                signal.signal(signal.SIGTERM, on_terminate)


def add_node(cluster, **options):
    return cluster.add_node(
        node_ip_address="127.0.0.1",
        num_cpus=1,
        resources={"TPU": 0},  # Of a TPU, it would ask the cloud.
        object_store_memory=80 * 2**20,
        include_log_monitor=False,
        **options,
    )


def pull_the_plug(cluster):
    """End the second node and all that it runs, with no word to the first."""
    (node,) = cluster.worker_nodes
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    raylet.suspend()
    for process in raylet.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    cluster.remove_node(node, allow_graceful=False)
