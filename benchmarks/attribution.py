"""Time to equal error against shap, captum, shapiq and the published MeanRESP sampler.

    python benchmarks/attribution.py [uniform] [visited] [other] [--search]

Cost is squared Euclidean error × CPU seconds, so a ratio of costs is the ratio of the times needed
to reach one error. Everything runs on one thread, and sees the policy as the same black box. The
"rebuilt" ratios give butfor its own copy of the network instead, as it has for an agent's file.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import shap
import torch
from attribution_workload import Workload, report
from captum.attr import ShapleyValueSampling
from threadpoolctl import threadpool_limits

from butfor.core.arrays import Array
from butfor.core.attribution import published_sampler

SAMPLES = 2000
WORKLOADS = {
    "uniform": ("uniform", "reference"),
    "visited": ("visited", "reference"),
    "other": ("uniform", "other"),
}
POLICIES = "black box", "rebuilt"
Estimator = Callable[[Workload, int, int], Array]
"""From a workload, the number of a state and a seed, to a score for each feature."""


def ours(method: str, rebuilt: bool, work: Workload, state: int, seed: int) -> Array:
    return work.explain(state, rebuilt, methods=[method], samples=SAMPLES, seed=seed).scores[method]


def published(work: Workload, state: int, seed: int) -> Array:
    arguments = (work.policy, work.states[state], work.features, "resp-oc", [SAMPLES])
    return published_sampler(*arguments, seed=seed, **work.setting)[0]


def shap_sampling(samples: int, work: Workload, state: int, seed: int) -> Array:
    np.random.seed(seed)  # noqa: NPY002 (shap draws from the global generator)
    explainer = shap.SamplingExplainer(work.keep(state), work.replacements(1000, seed))
    return explainer.shap_values(work.inputs(state), nsamples=samples, silent=True)


def shap_permutation(rows: int, orders: int, work: Workload, state: int, seed: int) -> Array:
    masker = shap.maskers.Independent(work.replacements(rows, seed), max_samples=rows)
    explainer = shap.PermutationExplainer(work.keep(state), masker, seed=seed)
    x = work.inputs(state)
    return explainer(x[None], max_evals=orders * (2 * len(x) + 1), silent=True).values[0]


def shap_kernel(rows: int, coalitions: int, work: Workload, state: int, seed: int) -> Array:
    np.random.seed(seed)  # noqa: NPY002
    explainer = shap.KernelExplainer(work.keep(state), work.replacements(rows, seed))
    return explainer.shap_values(work.inputs(state), nsamples=coalitions, l1_reg=False, silent=True)


def captum_sampling(rows: int, orders: int, work: Workload, state: int, seed: int) -> Array:
    """Fresh baselines for each order, and one call of the policy for all of an order's steps."""
    torch.manual_seed(seed)
    keep, x = work.keep(state), torch.tensor(work.inputs(state))
    sampler = ShapleyValueSampling(lambda batch: torch.from_numpy(keep(batch.numpy())))
    baselines = torch.tensor(work.replacements(rows * orders, seed)).reshape(orders, rows, -1)
    values = [
        sampler.attribute(x.repeat(rows, 1), some, n_samples=1, perturbations_per_eval=len(x))
        for some in baselines
    ]
    return torch.cat(values).mean(0).numpy()


def shapiq_kernel(rows: int, coalitions: int, work: Workload, state: int, seed: int) -> Array:
    """With fresh rows for each coalition, which beats shapiq's own imputer."""
    import shapiq

    keep, x = work.keep(state), work.inputs(state)

    def game(present: Array) -> Array:
        present = np.atleast_2d(present).astype(bool)
        mixed = np.where(present.repeat(rows, 0), x, work.replacements(rows * len(present), seed))
        worth = keep(mixed).reshape(-1, rows).mean(axis=1)
        worth[~present.any(axis=1)] = keep(work.replacements(1000, seed)).mean()
        return worth

    estimate = shapiq.KernelSHAP(n=len(x), random_state=seed).approximate(coalitions, game)
    return estimate.get_n_order_values(1)


def named(settings: dict[Callable[..., Array], list[tuple[int, ...]]]) -> dict[str, Estimator]:
    return {
        f"{peer.__name__} {setting}": partial(peer, *setting)
        for peer, tried in settings.items()
        for setting in tried
    }


# Settings are (samples), or (background rows, orders or coalitions).
ACCURATE = named(
    {
        shap_sampling: [(60_000,)],
        shap_permutation: [(400, 30)],
        shap_kernel: [(300, 1500)],
        captum_sampling: [(10, 400), (20, 200)],
        shapiq_kernel: [(10, 12_000), (20, 6000)],
    }
)
ROUGH = named(
    {
        shap_permutation: [(20, 2), (20, 5), (20, 10), (40, 5), (40, 10)],
        shap_kernel: [(20, 300), (40, 500)],
        captum_sampling: [(10, 60)],
        shapiq_kernel: [(10, 1000)],
    }
)
BEST_ACCURATE = named({captum_sampling: [(10, 400), (20, 200)]})
BEST_ROUGH = {name: one for name, one in ROUGH.items() if name.startswith("shap_permutation")}
"""The winners of `--search`, which takes some minutes more."""


def both_of_ours(method: str) -> dict[str, Estimator]:
    return {name: partial(ours, method, name == "rebuilt") for name in POLICIES}


def costs(
    work: Workload, method: str, rivals: dict[str, Estimator], seeds: range
) -> dict[str, float]:
    """The rivals take turns, so that a busy spell on the machine falls on all of them."""
    errors, seconds = dict.fromkeys(rivals, 0.0), dict.fromkeys(rivals, 0.0)
    for seed in seeds:
        state = seed % len(work.states)
        truth = work.truth(state)[method]
        for name, estimator in rivals.items():
            started = time.process_time()
            estimate = estimator(work, state, seed)
            seconds[name] += (time.process_time() - started) / len(seeds)
            errors[name] += float(((estimate - truth) ** 2).sum()) / len(seeds)
    found = {name: errors[name] * seconds[name] * 1e4 for name in rivals}
    for name, cost in found.items():
        error = errors[name] ** 0.5
        print(f"  {name:32} error {error:.4f}  {seconds[name]:.3f} s  cost {cost:.3g}")
    return found


def best_of(work: Workload, peers: dict[str, Estimator], seeds: range) -> dict[str, Estimator]:
    """The two cheapest. Measure them again, as the least of many noisy costs is too low."""
    if len(peers) <= 2:
        return peers
    tried = costs(work, "shapley", peers, seeds)
    return {name: peers[name] for name in sorted(tried, key=tried.__getitem__)[:2]}


def against_peers(work: Workload, runs: int, search: bool) -> bool:
    """In two ways, as a peer's cost is lowest where its answer is far rougher than ours.

    Only averaging many such rough calls would keep that cost down to an equal error.
    """
    accurate, rough = (ACCURATE, ROUGH) if search else (BEST_ACCURATE, BEST_ROUGH)
    brief = [partial(captum_sampling, 1, 1), *[partial(shap_sampling, 1000)] * search]
    for estimator in [*rough.values(), *brief, *both_of_ours("shapley").values()]:
        estimator(work, 0, 0)  # imports and compilation are not counted
    print("Shapley: trying the peers' settings")
    accurate = best_of(work, accurate, range(1000, 1010, 2))
    rough = best_of(work, rough, range(1000, 1020))
    print("Shapley: the best of each kind, and ours")
    rivals = accurate | rough | both_of_ours("shapley")
    cost, met = costs(work, "shapley", rivals, range(runs * len(work.states))), []
    for policy in POLICIES:
        for error, peers in (("run to a like error", accurate), ("at any error", accurate | rough)):
            ratio = min(cost[name] for name in peers) / cost[policy]
            title = f"Shapley, {policy}, against the best peer {error}"
            met.append(report(title, ratio, "×", least=10, goal=20))
    return all(met)


def against_published(work: Workload, runs: int) -> bool:
    print("MeanRESP-OC")
    rivals = {"published": published} | both_of_ours("resp-oc")
    cost, met = costs(work, "resp-oc", rivals, range(2 * runs * len(work.states))), []
    for policy in POLICIES:
        title = f"MeanRESP-OC, {policy}, against the published sampler"
        met.append(report(title, cost["published"] / cost[policy], "×", least=25, goal=50))
    return all(met)


def overheads(work: Workload) -> bool:
    total, inside = np.zeros(2), np.zeros(2)
    for seed in range(len(work.states)):
        for which, methods in enumerate([["shapley"], None]):
            started, before = time.process_time(), work.policy.seconds
            work.explain(seed, methods=methods, samples=SAMPLES, seed=seed)
            total[which] += time.process_time() - started
            inside[which] += work.policy.seconds - before
    share = 100 * inside / total
    return all(
        [
            report(
                "All four scores over Shapley alone", total[1] / total[0], "×", most=2, goal=1.3
            ),
            report("Time in the policy, Shapley alone", share[0], "%", least=75, goal=90),
            report("Time in the policy, all four scores", share[1], "%", least=75, goal=90),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--search", action="store_true", help="try every peer at every setting")
    parser.add_argument("--runs", type=int, default=2, help="for each of the ten states")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    met = []
    with threadpool_limits(1):
        for name in arguments.workloads or WORKLOADS:
            print(f"== {name}")
            work, runs = Workload(*WORKLOADS[name]), arguments.runs
            met += [against_peers(work, runs, arguments.search), against_published(work, runs)]
            met.append(overheads(work))
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
