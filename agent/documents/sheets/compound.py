"""A stream from the container of Office's older formats, as [MS-CFB] describes it."""

from array import array
from struct import unpack_from

LAST = 0xFFFFFFFA  # higher numbers end a chain


def stream(data: bytes, name: str) -> bytes:
    """Raises LookupError or struct.error."""
    size = 1 << min(unpack_from("<H", data, 30)[0], 12)
    directory, _, cutoff, small_table, _, more = unpack_from("<6I", data, 48)

    def sector(n: int) -> bytes:
        return data[(n + 1) * size : (n + 2) * size]

    def chain(n: int, table: "array[int]") -> list[int]:
        found: list[int] = []
        while n < LAST and len(found) < min(len(table), len(data) // 64):
            found.append(n)
            n = table[n]
        return found

    def joined(start: int) -> bytes:
        return b"".join(map(sector, chain(start, table)[: len(data) // size]))

    places = array("I", data[76:512])
    while more < LAST and len(places) * size < len(data):
        *listed, more = array("I", sector(more))
        places.extend(listed)
    table = array("I", b"".join(sector(n) for n in places if n < LAST))
    entries = joined(directory)
    for at in range(0, len(entries), 128):
        if entries[at : at + 64].decode("utf-16-le", "replace").partition("\0")[0].lower() == name.lower():
            start, length = unpack_from("<II", entries, at + 116)
            if length >= cutoff:
                return joined(start)[:length]
            small = joined(unpack_from("<I", entries, 116)[0])  # short streams lie within the root's
            return b"".join(
                small[n * 64 : n * 64 + 64] for n in chain(start, array("I", joined(small_table)))
            )[:length]
    raise KeyError(name)
