"""A real Ray cluster of two nodes, on loopback and with usage reporting off."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray to loopback on Linux too
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}


@contextmanager
def running_cluster():
    """Its address, and the process id of each node."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file the head asks the cloud's metadata service where it runs, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        settings = os.environ | PRIVATE | {"HOME": home, "RAY_TMPDIR": home, "HF_HUB_CACHE": HF_HUB_CACHE}
        with subprocess.Popen(
            [sys.executable, __file__], env=settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as owner:
            yield json.loads(next(line for line in owner.stdout if line.startswith(b'["')))
            owner.communicate()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    nodes = [cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False) for _ in range(2)]
    print(json.dumps([cluster.address, [node.all_processes["raylet"][0].process.pid for node in nodes]]), flush=True)
    sys.stdin.read()
    cluster.shutdown()
