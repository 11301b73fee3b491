"""Coverage of the intervals, and time, memory and cancelling at ten times the usual size.

python benchmarks/attribution_limits.py
"""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from attribution_workload import Workload, random_network, report
from threadpoolctl import threadpool_limits

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS, Explainer, Feature

Maker = Callable[[], Explainer]


def coverage(work: Workload, samples: int, runs: int, most: float) -> bool:
    covered = dict.fromkeys(METHODS, 0.0)
    count = runs * len(work.states)
    for seed in range(count):
        state = seed % len(work.states)
        result = work.explain(state, samples=samples, seed=seed)
        for method in METHODS:
            error = abs(result.scores[method] - work.truth(state)[method])
            covered[method] += 100 * (error <= 1.96 * result.stderr[method]).mean() / count
    met = [report(f"Coverage of {m} at {samples}", covered[m], "%", 92, most) for m in METHODS]
    return all(met)


def first_result(work: Workload) -> bool:
    seconds = []
    for state in work.states:
        started = time.process_time()
        next(Explainer(work.policy, state, work.features, **work.setting).run())
        seconds.append(time.process_time() - started)
    return report("First result, with examples, slowest state", 1e3 * max(seconds), " ms", most=100)


def at_size(name: str, make: Maker, samples: int, usual: float | None = None) -> bool:
    """The longest gap between two polls is the longest that cancelling can take."""
    polled = started = time.thread_time()
    gap = 0.0

    def cancelled() -> bool:
        nonlocal polled, gap
        gap, polled = max(gap, time.thread_time() - polled), time.thread_time()
        return False

    for result in make().run(samples=samples, cancelled=cancelled):  # noqa: B007
        pass
    seconds = time.thread_time() - started
    each = 1e6 * seconds / result.evaluations
    print(f"{name}: {seconds:.1f} s, {result.evaluations:,} evaluations, {each:.2f} µs each")
    tracemalloc.start()  # in a run of its own, as tracing is slow
    for _ in make().run(samples=samples):
        pass
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    met = [
        report("  longest wait to cancel", 1e3 * gap, " ms", most=100),
        report("  working memory", peak, " MB", most=300),
    ]
    if usual:
        met.append(report("  time an evaluation, over the usual", each / usual, "×", most=1.5))
    return all(met)


def usual_microseconds(work: Workload) -> float:
    started = time.thread_time()
    evaluations = sum(work.explain(state).evaluations for state in range(len(work.states)))
    return 1e6 * (time.thread_time() - started) / evaluations


def wide(features: int, actions: int = 5, **keywords: Any) -> Maker:
    network = random_network([features, 256, 256, actions], np.zeros(features), np.ones(features))
    state = np.random.default_rng(0).uniform(-1, 1, features).astype(np.float32)
    inputs = [Feature.between(f"x{column}", -1, 1) for column in range(features)]
    return lambda: Explainer(network, state, inputs, **keywords)


def slow_policy(work: Workload) -> bool:
    def slow(rows: Array) -> Array:
        time.sleep(0.05 * len(rows))
        return work.policy(rows)

    polls: list[float] = []
    explainer = Explainer(slow, work.states[0], work.features, **work.setting)
    started = time.perf_counter()
    next(explainer.run(cancelled=lambda: bool(polls.append(time.perf_counter()))))
    print(f"50 ms a row: first result after {time.perf_counter() - started:.1f} s")
    return report("  usual wait to cancel", 1e3 * np.median(np.diff(polls)), " ms", most=100)


def main() -> int:
    work = Workload()
    with threadpool_limits(1):
        met = [coverage(work, 2000, 10, most=99), coverage(work, 100, 50, most=100)]
        usual = usual_microseconds(work)
        met += [
            first_result(work),
            at_size(
                "1,000,000 samples",
                lambda: Explainer(work.policy, work.states[0], work.features, **work.setting),
                10**6,
                usual,
            ),
            at_size("200 features", wide(200), 2000, usual),
            at_size("784 features", wide(784), 200),
            at_size("1,000 actions at temperature 1", wide(20, 1000, temperature=1), 200),
            slow_policy(work),
        ]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
