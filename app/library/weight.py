"""Tells the files that the API may read itself from those that only a supervised engine may."""

from simcore.formats.text import open_binary
from simcore.spec.files import Source

LIGHT_BYTES = 4 * 2**20
_ZIP_MAGIC = b"PK"
_TAR_MAGIC = slice(257, 262), b"ustar"
# Compressed twice, or by bzip2 or xz as a tar can be.
_PACKED_MAGIC = (_ZIP_MAGIC, b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def is_heavy(source: Source) -> bool:
    """Large once inflated, or an archive, whose members can inflate further. Raises InputError for damaged gzip."""
    with open_binary(source) as stream:
        start = stream.read(LIGHT_BYTES + 1)
    place, tar = _TAR_MAGIC
    return len(start) > LIGHT_BYTES or start.startswith(_PACKED_MAGIC) or start[place] == tar
