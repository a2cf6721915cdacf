"""A DeepSpeed configuration."""

import re

from simcore.formats.format import Format, Head, Parsed
from simcore.formats.launch.deepspeed import read_deepspeed, without_comments
from simcore.formats.launch.keys import launch_text
from simcore.spec.files import Source

_KEY = re.compile(
    r'"(zero_optimization|train_batch_size|train_micro_batch_size_per_gpu|gradient_accumulation_steps)"\s*:'
)


def _recognises(head: Head) -> bool:
    """Not a profiler trace that records its configuration."""
    if _KEY.search(head.text) is None or '"traceEvents"' in head.text:
        return False
    return without_comments(head.text).lstrip().startswith("{")


def _read(source: Source) -> Parsed:
    return read_deepspeed(launch_text(source), source.name)


FORMAT = Format("deepspeed-json", "a DeepSpeed JSON file", "workload", _recognises, _read, priority=20)
