"""A small training job that studies can vary, and the command line run in this process."""

import json
from dataclasses import dataclass

import pytest

from app.cli import main
from simcore.spec.edits import with_edits

SHAPE = {"layers": 8, "hidden": 2048, "ffn": 8192, "heads": 16, "kv_heads": 4, "vocab": 32000, "gated_mlp": True}
EXPERTS = {"experts": 4, "top_k": 2, "expert_ffn": 4096, "dense_layers": 1}
SCRIPT = """torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py \\
  --num-layers 8 --hidden-size 2048 --num-attention-heads 16 --vocab-size 32000 \\
  --seq-length 2048 --micro-batch-size 1 --global-batch-size 64 --bf16 --lr 3e-4 \\
  --tensor-model-parallel-size 2 --use-distributed-optimizer
"""


def job(edits=None):
    workload = {"kind": "training", "model": SHAPE, "seq_len": 2048, "global_batch": 64}
    return with_edits({"workload": workload, "cluster": {"accelerator": "h100-sxm", "gpus": 16}}, edits or {})


def collective(edits=None):
    workload = {"kind": "collective", "op": "all_reduce", "bytes": 2**30}
    return with_edits({"workload": workload, "cluster": {"accelerator": "h100-sxm", "gpus": 16}}, edits or {})


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]

    @property
    def words(self):
        """Standard output with its wrapping undone."""
        return " ".join(self.out.split())


@pytest.fixture
def traincast(capfd, tmp_path, monkeypatch):
    """Runs a command in `tmp_path`. A mapping among its arguments is written to a file first."""
    monkeypatch.chdir(tmp_path)
    for variable in ("TRAINCAST_SERVER", "TRAINCAST_TOKEN", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        words = []
        for place, argument in enumerate(arguments):
            if isinstance(argument, dict):
                (tmp_path / f"{place}.json").write_text(json.dumps(argument))
            words.append(f"{place}.json" if isinstance(argument, dict) else str(argument))
        capfd.readouterr()
        status = main(words)
        return Ended(status, *capfd.readouterr())

    return run
