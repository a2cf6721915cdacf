"""One rank's PyTorch profiler (Kineto) trace."""

from simcore.formats.format import Format
from simcore.formats.traces.gather import read_trace
from simcore.formats.traces.sniff import is_kineto

FORMAT = Format(
    "kineto-trace", "a PyTorch profiler trace", "workload", lambda head: is_kineto(head.text), read_trace, priority=50
)
