"""Ordinary programs on handles, beside the same source on PyTorch (a GPU) or NumPy (a CPU)."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import psutil

import contenders
import loop_programs
import tilewise as tw
import transfers
from contenders import Contender
from harness import Options, Row, Timer, interleave, timed
from inputs import random_matrix
from service import service_over_tcp

_TOLERANCE = 1e-9
# Loops of small products run for about so many flops.
_PRODUCT_FLOPS = 5e12


@dataclasses.dataclass(frozen=True)
class Case:
    work: str
    program: Callable[..., Any]
    arguments: Callable[[Contender], tuple[Any, ...]]
    at_least: float | None = None
    # For a case that has no peer: how many things it does, and the microseconds that each may take.
    each: tuple[int, float] | None = None
    durable: bool = False  # Whether to run it with a state directory too.


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    cases = [*(_gpu_cases if gpu else _cpu_cases)(options.quick), *_tiny_cases(options.quick)]
    label = "GPU" if gpu else "CPU"
    if wanted := [case for case in cases if options.wants(f"{label} {case.work}")]:
        peer = contenders.pytorch() if gpu else contenders.NUMPY
        with tw.local(device="cuda" if gpu else "cpu") as session:
            for case in wanted:
                yield _beside_peer(
                    f"{label} {case.work}", case, contenders.on_pool(session), peer, options
                )
                if gpu:
                    peer.xp.cuda.empty_cache()
    works = {f"{label} {c.work}, with a state directory": c for c in cases if c.durable}
    if works := {work: case for work, case in works.items() if options.wants(work)}:
        yield from _with_a_state_directory(works, options)
    steps = 20_000 if options.quick else 1_000_000
    if options.wants(work := f"{label} memory over {steps:,} steps"):
        yield _memory(work, steps, options)
    yield from transfers.run(options)


def _gpu_cases(quick: bool) -> Iterator[Case]:
    scale = 16 if quick else 1
    sizes = [1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288]
    products = [(n, "float64", 0.95) for n in sizes]
    for n, dtype, target in [*products, (16384, "float64", 1.5), (8192, "complex128", 2.2)]:
        count = 3 if quick else max(round(_PRODUCT_FLOPS / (2 * n**3)), 3)
        arguments = functools.partial(_factors, n // scale, dtype, count)
        yield Case(f"products, {dtype} n={n // scale}", loop_programs.products, arguments, target)
    for n, target in (4096 // scale, 0.7), (32768 // scale, 0.95):
        yield Case(
            f"conjugate gradients, 50 steps, n={n}",
            loop_programs.conjugate_gradients,
            functools.partial(_system, n, 50),
            target,
            durable=target < 0.9,
        )
    points, samples = 32768 // scale, 10**6 // scale
    yield Case(
        f"RBF kernel matrix, {points} points in 16 dimensions",
        loop_programs.rbf_kernel,
        lambda side: (side.put(random_matrix(points, 16)), 1 / 16),
        2,
    )
    yield Case(
        f"logistic descent, 50 steps that each read a number, {samples}×256",
        loop_programs.logistic_descent,
        functools.partial(_samples, samples, 50),
        0.8,
        durable=True,
    )


def _cpu_cases(quick: bool) -> Iterator[Case]:
    n, edge = (200, 600) if quick else (2000, 6000)
    yield Case(
        f"200 power iterations, n={n}",
        loop_programs.power_iterations,
        lambda side: (side.put(abs(random_matrix(n, n).T)), side.put(np.ones(n)), 200),
        0.8,
        durable=True,
    )
    yield Case(
        f"eight operators and a sum, {edge}×{edge}",
        loop_programs.eight_operators,
        lambda side: tuple(map(side.put, np.vsplit(abs(random_matrix(edge, 2 * edge).T), 2))),
        4,
        durable=True,
    )


def _tiny_cases(quick: bool) -> Iterator[Case]:
    steps, waits = (501, 50) if quick else (20_001, 2000)
    yield Case(
        "tiny step in a chain",
        loop_programs.chain,
        functools.partial(_rotation, steps),
        each=(steps, 25),
        durable=True,
    )
    yield Case(
        "wait for one number",
        loop_programs.waits,
        lambda side: (side.put(np.arange(8.0)), waits),
        each=(waits, 200),
        durable=True,
    )


def _factors(n: int, dtype: str, count: int, side: Contender) -> tuple[Any, ...]:
    host = random_matrix(n, n, dtype).T
    return side.put(host), side.put(host), count


def _system(n: int, steps: int, side: Contender) -> tuple[Any, ...]:
    """Its eigenvalues are spread out, so the residual falls but stays far from underflow."""
    factor = side.put(random_matrix(n, 16))
    a = factor @ factor.T / n + side.diag(side.put(np.linspace(1, 20, n)))
    return a, side.put(np.cos(np.arange(n))), steps


def _samples(count: int, steps: int, side: Contender) -> tuple[Any, ...]:
    x = random_matrix(256, count).T
    return side.put(x), side.put((x[:, :8].sum(axis=1) > 0).astype(float)), steps


def _rotation(steps: int, side: Contender) -> tuple[Any, ...]:
    return side.put(np.roll(np.eye(8), 1, axis=0)), side.put(np.arange(8.0)), steps


def _beside_peer(work: str, case: Case, ours: Contender, peer: Contender, options: Options) -> Row:
    mine, theirs = _compare(case, [ours, peer], options)
    if case.each:
        count, most = case.each
        note = f"{peer.name} {theirs / count * 1e6:.2g} µs"
        return Row(work, "µs", mine / count * 1e6, at_most=most, note=note)
    note = f"{mine * 1e3:.4g} ms"
    return Row(work, "runs/s", 1 / mine, peer.name, 1 / theirs, at_least=case.at_least, note=note)


def _with_a_state_directory(works: dict[str, Case], options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as state, contextlib.ExitStack() as stack:
        sides = []
        for name, flags in ("durable", [f"--state-dir={state}"]), ("with none", []):
            address = stack.enter_context(service_over_tcp(1, options.device, *flags))
            sides.append(contenders.on_pool(stack.enter_context(tw.connect(address)), name))
        for work, case in works.items():
            durable, plain = _compare(case, sides, options)
            yield Row(work, "ms", durable * 1e3, "with none", plain * 1e3, at_most=1.2)


def _compare(case: Case, sides: list[Contender], options: Options) -> list[float]:
    """Each side's seconds. A first run warms each up, and their results must agree."""
    timers: dict[str, Timer] = {}
    results = []
    for side in sides:
        work = functools.partial(_finish, case.program, side, case.arguments(side))
        results.append(_summary(work(), side))
        timers[side.name] = timed(work)
    error = np.linalg.norm(results[0] - results[1])
    if not error <= _TOLERANCE * np.linalg.norm(results[1]):
        raise RuntimeError(f"{case.work}: the results differ by {error}")
    return list(interleave(timers, options.repeats).values())


def _finish(program: Callable[..., Any], side: Contender, arguments: tuple[Any, ...]) -> Any:
    result = program(side.xp, *arguments)
    if not isinstance(result, float):
        side.wait(result)
    return result


def _summary(result: Any, side: Contender) -> Any:
    """A number as it is, and a matrix times a fixed vector."""
    if isinstance(result, float):
        return np.array([result])
    kind = complex if "complex" in str(result.dtype) else float
    probe = np.cos(np.arange(result.shape[1])).astype(kind)
    return side.get(result @ side.put(probe))


def _memory(work: str, steps: int, options: Options) -> Row:
    """The first fifth of the steps fills the service's queue and its list of finished jobs."""
    with tw.local(device="cuda" if options.device == "cuda" else "cpu") as session:
        status = session.status()
        pids = {"client": None, "gateway": status.gateway_pid, "rank": status.ranks[0].pid}
        sizes = []
        for count in steps // 5, steps - steps // 5:
            value = loop_programs.chain(np, *_rotation(count, contenders.on_pool(session)))
            if value != np.roll(np.arange(8), count) @ np.arange(8):
                raise RuntimeError("the chain's result is wrong")
            sizes.append({who: psutil.Process(pid).memory_info().rss for who, pid in pids.items()})
    growth = {who: (sizes[1][who] - sizes[0][who]) / 1e6 for who in pids}
    note = ", ".join(f"{who} {megabytes:.1f}" for who, megabytes in growth.items())
    return Row(work, "MB of growth", max(growth.values()), at_most=16, note=note)
