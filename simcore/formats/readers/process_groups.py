"""The process groups of a Chakra trace: ranks by the group's name."""

import re

from simcore.formats.format import Format, Head, Parsed
from simcore.formats.text import read_document
from simcore.formats.traces.groups import process_groups
from simcore.spec.files import Source

_NUMBERED_KEY = re.compile(r"""^[ \t{]*["']?\d+["']?\s*:""", re.MULTILINE)
_NAMED_LIST = re.compile(r"""\s*(\{\s*(\}|"[^"]*"\s*:\s*\[\s*\d)|\[\s*\{\s*"pg_)""")


def _recognises(head: Head) -> bool:
    return bool(_NUMBERED_KEY.search(head.text) or _NAMED_LIST.match(head.text))


def _read(source: Source) -> Parsed:
    groups = process_groups(read_document(source), source.name)
    sizes = sorted({len(ranks) for ranks in groups.members.values()})
    return Parsed(groups, {"groups": len(groups.members), "sizes": [*sizes[:20]]})


FORMAT = Format("process-groups", "a list of process groups", "groups", _recognises, _read, priority=-10)
