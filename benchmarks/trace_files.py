"""Writes made-up Chakra and profiler traces for tests and benchmarks. Run it to rebuild those in examples/files."""

import gzip
import io
import json
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Event = dict[str, Any]

NODE_TYPES = {"metadata": 1, "load": 2, "compute": 4, "send": 5, "receive": 6, "collective": 7}
COMM_TYPES = {"all_reduce": 0, "all_gather": 2, "broadcast": 5, "all_to_all": 6, "reduce_scatter": 7, "barrier": 9}
COMPUTE_STREAM, NCCL_STREAM = 7, 20


def varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def wire(number: int, value: int | str | bytes) -> bytes:
    """One protobuf field."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def node(
    identity: int,
    kind: str,
    us: int = 0,
    after: Sequence[int] = (),
    control: Sequence[int] = (),
    name: str = "",
    **attributes: int | str | Sequence[bool],
) -> bytes:
    fields = [wire(1, identity), wire(2, name or kind), wire(3, NODE_TYPES[kind]), wire(7, us)]
    fields += [wire(number, b"".join(map(varint, deps))) for number, deps in ((4, control), (5, after)) if deps]
    for key, value in attributes.items():
        if isinstance(value, int | str):
            held = wire(9 if isinstance(value, int) else 29, value)
        else:
            held = wire(28, wire(1, bytes(value)))
        fields.append(wire(10, wire(1, key) + held))
    return b"".join(fields)


def collective(identity: int, op: str, size_bytes: int, after: Sequence[int] = (), **more: Any) -> bytes:
    return node(identity, "collective", after=after, name=op, comm_type=COMM_TYPES[op], comm_size=size_bytes, **more)


def chakra_file(nodes: Iterable[bytes]) -> bytes:
    return b"".join(varint(len(record)) + record for record in (wire(1, "0.0.4"), *nodes))


def tar_gz(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), 6, mtime=0)


def transformer(
    tp: int, dp: int, pp: int, layers: int, micro_batches: int, ragged: bool = False
) -> tuple[dict[str, bytes], dict[str, list[int]]]:
    """Files and groups of a job that runs all forwards, then all backwards. `ragged` gives each rank its own times."""
    files, groups = {}, {}
    for rank in range(tp * dp * pp):
        stage, first = rank // (tp * dp), rank - rank % (tp * dp)
        tensor, data = str(1 + rank // tp), str(1 + dp * pp + stage * tp + rank % tp)
        groups[tensor] = list(range(rank - rank % tp, rank - rank % tp + tp))
        groups[data] = list(range(first + rank % tp, first + tp * dp, tp))
        nodes: list[bytes] = []
        for backward, batch in ((back, batch) for back in (False, True) for batch in range(micro_batches)):
            step = -tp * dp if backward else tp * dp
            message = {"comm_size": 2**24, "comm_tag": 2 * batch + backward}
            chain = [len(nodes) - 1] if nodes else []
            if 0 <= rank - step < tp * dp * pp:
                nodes.append(node(len(nodes), "receive", after=chain, comm_src=rank - step, **message))  # type: ignore[arg-type]
                chain = [len(nodes) - 1]
            for layer in range(layers):
                for part in ("norm", "attention", "projection", "mlp"):
                    name = f"layer {layer} {part} {'backward' if backward else 'forward'}"
                    us = 150 * (1 + backward) + ragged * (rank * 7919 + len(nodes) * 104729) % 23
                    nodes.append(node(len(nodes), "compute", us, chain, name=name, inputs="tokens,hidden " * 20))
                    chain = [len(nodes) - 1]
                nodes.append(collective(len(nodes), "all_reduce", 2**24, chain, pg_name=tensor))
                chain = [len(nodes) - 1]
                if backward and batch == micro_batches - 1:
                    nodes.append(collective(len(nodes), "all_reduce", 2**26, chain, pg_name=data))
            if 0 <= rank + step < tp * dp * pp:
                nodes.append(node(len(nodes), "send", after=chain, comm_dst=rank + step, **message))  # type: ignore[arg-type]
        files[f"job.{rank}.et"] = chakra_file(nodes)
    return files, groups


def event(category: str, name: str, start_us: float, duration_us: float, tid: int = 1, **args: Any) -> Event:
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 0,
        "tid": tid,
        "ts": start_us,
        "dur": duration_us,
        "args": args,
    }


def launched(
    correlation: int, name: str, call_us: float, start_us: float, duration_us: float, stream: int, **args: Any
) -> list[Event]:
    """A kernel with the call that launched it."""
    return [
        event("cuda_runtime", "cudaLaunchKernel", call_us, 4, correlation=correlation),
        event("kernel", name, start_us, duration_us, stream, stream=stream, correlation=correlation, **args),
    ]


def nccl(op: str, size_bytes: int, ranks: Sequence[int], group: str = "0", purpose: str = "default_pg") -> Event:
    """A communication kernel's arguments."""
    return {
        "Collective name": op,
        "In msg nelems": size_bytes // 2,
        "dtype": "BFloat16",
        "Group size": len(ranks),
        "Process Group Name": group,
        "Process Group Description": purpose,
        "Process Group Ranks": str(list(ranks)),
    }


def profile(events: Iterable[Event], rank: int = 0, world_size: int = 1) -> bytes:
    lines = ",\n".join(map(json.dumps, events))
    job = json.dumps({"backend": "nccl", "rank": rank, "world_size": world_size})
    return f'{{"schemaVersion": 1, "distributedInfo": {job}, "traceEvents": [\n{lines}\n]}}\n'.encode()


def data_parallel(rank: int, world_size: int, steps: int, kernels: int, kernel_us: float) -> Iterator[Event]:
    """Steps of `kernels` kernels, with an all-reduce of 256 MiB after each quarter. The last rank is 10% slower."""
    now, correlation, transfer_us = 0.0, 0, 2200.0
    for step in range(steps):
        host, free, slowest, wire_free = now + 20, now + 28, now + 28, now
        for index in range(kernels):
            usual_us = kernel_us * (0.5 + (index * 7919 + step * 31) % 1000 / 1000)
            duration_us = round(usual_us * (1.1 if rank == world_size - 1 else 1), 3)
            correlation += 1
            yield from launched(correlation, f"gemm_{index % 8}", host, round(free, 3), duration_us, COMPUTE_STREAM)
            host, free, slowest = host + 12, free + duration_us + 1, slowest + round(usual_us * 1.1, 3) + 1
            if (index + 1) % (kernels // 4) == 0:
                start, wire_free = max(free, wire_free + 1), max(slowest, wire_free + 1) + transfer_us
                times = round(start, 3), round(wire_free - start, 3)
                correlation += 1
                args = nccl("allreduce", 2**28, range(world_size))
                yield from launched(correlation, "ncclDevKernel_AllReduce_Sum_bf16", host, *times, NCCL_STREAM, **args)
                host += 12
        yield event("cuda_runtime", "cudaStreamWaitEvent", host, 2)
        correlation += 1
        yield from launched(correlation, "adam", host + 5, round(wire_free + 2, 3), 900, COMPUTE_STREAM)
        end = round(wire_free + 910)
        yield event("cuda_runtime", "cudaDeviceSynchronize", host + 20, end - host - 20)
        yield event("user_annotation", f"ProfilerStep#{step + 1}", now, end + 100 - now)
        now = end + 100


def write_examples(folder: Path) -> None:
    files, groups = transformer(tp=4, dp=2, pp=2, layers=4, micro_batches=4)
    (folder / "chakra-16-ranks.tar.gz").write_bytes(tar_gz(files))
    (folder / "chakra-groups.json").write_text(json.dumps(groups) + "\n")
    one = [node(0, "compute", 2000, name="backward"), collective(1, "all_reduce", 2**26, [0], us=900)]
    (folder / "chakra-step.0.et").write_bytes(chakra_file([*one, node(2, "compute", 300, [1], name="optimizer")]))
    profiles = {f"rank{rank}.json": profile(data_parallel(rank, 8, 2, 12, 1200), rank, 8) for rank in range(8)}
    (folder / "profile-8-ranks.tar.gz").write_bytes(tar_gz(profiles))
    (folder / "profile-rank0.json").write_bytes(profile(data_parallel(0, 8, 1, 4, 3600), 0, 8))


if __name__ == "__main__":
    write_examples(Path(__file__).parents[1] / "examples" / "files")
