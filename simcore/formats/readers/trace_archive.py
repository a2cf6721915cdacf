"""A folder, tar or zip archive of Chakra or PyTorch profiler traces."""

from simcore.formats.archive import is_archive
from simcore.formats.format import Format
from simcore.formats.traces.gather import read_trace

FORMAT = Format("trace-archive", "a folder or archive of traces", "workload", is_archive, read_trace, priority=100)
