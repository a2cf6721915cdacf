"""A torchtitan job configuration."""

import re

from simcore.formats.format import Format, Head, Parsed
from simcore.formats.launch.keys import launch_text
from simcore.formats.launch.torchtitan import read_torchtitan
from simcore.spec.files import Source

_TABLE = re.compile(r"^[ \t]*\[[ \t]*(training|parallelism|activation_checkpoint|job|model)[ \t]*\]", re.MULTILINE)


def _recognises(head: Head) -> bool:
    return "\0" not in head.text and _TABLE.search(head.text) is not None


def _read(source: Source) -> Parsed:
    return read_torchtitan(launch_text(source), source.name)


FORMAT = Format("torchtitan-toml", "a torchtitan TOML file", "workload", _recognises, _read, priority=21)
