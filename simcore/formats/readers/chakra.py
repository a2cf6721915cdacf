"""One rank's Chakra execution trace."""

from simcore.formats.format import Format
from simcore.formats.traces.gather import read_trace
from simcore.formats.traces.sniff import is_chakra, is_host_trace

FORMAT = Format(
    "chakra-trace",
    "a Chakra trace",
    "workload",
    lambda head: is_chakra(head.data) or is_host_trace(head.text),
    read_trace,
    priority=50,
)
