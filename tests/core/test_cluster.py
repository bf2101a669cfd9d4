"""A local two-worker Ray cluster, in a network namespace so that it has only loopback."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import nightmoves

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]

SCRIPT = """
import json, sys
import ray
from ray.cluster_utils import Cluster
import nightmoves

clips, out = sys.argv[1:]
node_options = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
head = {"num_cpus": 0, "include_dashboard": False, **node_options}
cluster = Cluster(initialize_head=True, head_node_args=head)
workers = [cluster.add_node(num_cpus=1, **node_options) for _ in range(2)]
ray.init(cluster.address, _node_ip_address="127.0.0.1")

def kill_worker(stage, done, total):
    if done == 1:
        cluster.remove_node(workers[0], allow_graceful=False)

predictions = nightmoves.predict_all(clips, ray=cluster.address, progress=kill_worker)
results = {
    "predict": [[p.video, p.label] for p in predictions],
    "scan": [[e.video, e.start] for e in nightmoves.scan(clips, ray=cluster.address)],
    "enhance": [r.name for r in nightmoves.enhance_files(clips, out, "gic", ray=cluster.address)],
}
ray.shutdown()
cluster.shutdown()
print(json.dumps(results))
"""


def test_every_file_is_reported_once_when_a_worker_is_killed(clips_directory, tmp_path):
    dataset_directory = shutil.copytree(clips_directory / "Walk", tmp_path / "clips/Walk").parent
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs unshare and ip")
    result = subprocess.run(
        [*ISOLATED, sys.executable, "-c", SCRIPT, dataset_directory, tmp_path / "bright"],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    results = json.loads(result.stdout.splitlines()[-1])
    assert results["predict"] == [
        [p.video, p.label] for p in nightmoves.predict_all(dataset_directory)
    ]
    assert results["scan"] == [
        [event.video, event.start] for event in nightmoves.scan(dataset_directory)
    ]
    assert len(set(results["enhance"])) == len(list(tmp_path.glob("bright/*/*.mp4"))) == 4


def test_a_client_address_without_rays_client_names_the_extra(clips_directory, monkeypatch):
    monkeypatch.setattr("nightmoves.core.extras.find_spec", lambda name: name != "grpc")
    with pytest.raises(nightmoves.UsageError, match=r"\[cluster\]"):
        list(nightmoves.predict_all(clips_directory, ray="ray://127.0.0.1:1"))
