"""A DeepSpeed configuration."""

import re

from simcore.formats.format import Format, Head, Parsed
from simcore.formats.launch.deepspeed import read_deepspeed
from simcore.formats.text import read_text
from simcore.spec.files import Source

_KEY = re.compile(
    r'"(zero_optimization|train_batch_size|train_micro_batch_size_per_gpu|gradient_accumulation_steps)"\s*:'
)


def _recognises(head: Head) -> bool:
    return (
        head.text.lstrip().startswith("{") and '"traceEvents"' not in head.text and _KEY.search(head.text) is not None
    )


def _read(source: Source) -> Parsed:
    return read_deepspeed(read_text(source), source.name)


FORMAT = Format("deepspeed-json", "a DeepSpeed JSON file", "workload", _recognises, _read, priority=20)
