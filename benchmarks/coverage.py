"""How often 95% intervals cover the truth, and paired tests tell equally good models apart.

Usage: python benchmarks/coverage.py [--trials N] [--task NAME]... [--all-metrics] [--design KIND]

Each trial draws fresh rows and two models of equal quality. The truth is a metric's value on
two million rows. The exit status is 1 if a figure misses its target without a caution.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_ndtr, ndtri, softmax

from reportgen.metrics.kinds import kind_of
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task
from reportgen.stats.compare import paired
from reportgen.stats.measure import measure, values

LEAST_COVERAGE = 0.92
MOST_REJECTIONS = 0.07
POPULATION = 2_000_000
WIDTH = 3
GROUP_SIZE = 5
TRIALS_PER_SEED = 20
NOT_POPULATION_FIGURES = ("rss", "max_error")


class World:
    """One draw of rows. In groups, half the variance of every draw is the group's own."""

    def __init__(self, random: np.random.Generator, rows: int, design: str) -> None:
        self.random, self.rows = random, rows
        self.groups = np.arange(rows) // GROUP_SIZE if design == "groups" else None
        self.weights = random.lognormal(0, 0.7, rows) if design == "weights" else None

    def normal(self, *width: int) -> np.ndarray:
        own = self.random.normal(size=(self.rows, *width))
        if self.groups is None:
            return own
        return (own + self.random.normal(size=own.shape)[self.groups]) / np.sqrt(2)

    def errors(self, *width: int) -> list[np.ndarray]:
        """Standard normal errors for two models, correlated at 0.5."""
        common = self.normal(*width)
        return [(common + self.normal(*width)) / np.sqrt(2) for _ in range(2)]

    def classes(self, shares: list[float], *width: int) -> np.ndarray:
        return np.searchsorted(ndtri(np.cumsum(shares)[:-1]), self.normal(*width))


def yes_or_no(task: Task, world: World, hard: bool, *width: int) -> Iterator[Predictions]:
    """A true AUC of 0.9, with the threshold halfway between the classes."""
    share, gap = 0.1 if hard else 0.5, 1.8124
    truth = world.classes([1 - share, share], *width)
    for error in world.errors(*width):
        margin = gap * (truth - 0.5) + error
        scores = expit(gap * margin + np.log(share / (1 - share)))
        classes = () if width else ("no", "yes")
        yield Predictions(task, truth, (margin > 0).astype(int), scores, True, classes)


def multiclass(task: Task, world: World, hard: bool) -> Iterator[Predictions]:
    shares = [0.6, 0.3, 0.1] if hard else [1 / 3] * 3
    truth = world.classes(shares)
    for error in world.errors(3):
        scores = softmax(2 * (error + 2 * np.eye(3)[truth]) + np.log(shares), axis=1)
        yield Predictions(task, truth, scores.argmax(axis=1), scores, True, ("a", "b", "c"))


def several_outputs(task: Task, world: World, hard: bool) -> Iterator[Predictions]:
    for model in yes_or_no(task, world, hard, WIDTH):
        yield replace(model, scores=None, output_classes=(("no", "yes"),) * WIDTH)


def amounts(task: Task, world: World, hard: bool, *width: int) -> Iterator[Predictions]:
    """Normal errors, or centred exponential ones."""
    truth = 30 + 3 * world.normal(*width)
    for error in world.errors(*width):
        yield Predictions(task, truth, truth + (-log_ndtr(error) - 1 if hard else error))


def magnitudes(task: Task, world: World, hard: bool) -> Iterator[Predictions]:
    """Log-normal targets, with errors in proportion: a very heavy tail."""
    truth = np.exp(8 + 1.5 * world.normal())
    for error in world.errors():
        yield Predictions(task, truth, truth * np.exp(0.3 * error))


@dataclass(frozen=True)
class Scenario:
    task: Task
    name: str
    hard: bool
    make: Callable[..., Iterator[Predictions]]
    width: tuple[int, ...] = ()

    def draw(self, random: np.random.Generator, rows: int, design: str) -> list[Predictions]:
        world = World(random, rows, design)
        models = self.make(self.task, world, self.hard, *self.width)
        return [replace(model, weights=world.weights, groups=world.groups) for model in models]


def _both(
    task: Task, names: tuple[str, str], make: Callable[..., Iterator[Predictions]], *width: int
) -> list[Scenario]:
    return [Scenario(task, name, bool(hard), make, width) for hard, name in enumerate(names)]


_CLASSES, _ERRORS = ("balanced", "10% positive"), ("normal", "skewed")
SCENARIOS = [
    *_both(Task.BINARY, _CLASSES, yes_or_no),
    *_both(Task.MULTICLASS, ("balanced", "10% class"), multiclass),
    *_both(Task.MULTILABEL, _CLASSES, yes_or_no, WIDTH),
    *_both(Task.MULTIOUTPUT_CLASSIFICATION, _CLASSES, several_outputs),
    *_both(Task.REGRESSION, _ERRORS, amounts),
    Scenario(Task.REGRESSION, "log-normal", True, magnitudes),
    *_both(Task.MULTIOUTPUT_REGRESSION, _ERRORS, amounts, WIDTH),
]


@dataclass(frozen=True)
class Result:
    """Shares of the trials. `silent` counts misses that came with no caution."""

    key: str
    covered: float
    silent: float
    rejected: float
    silently_rejected: float
    cautioned: float

    @property
    def met(self) -> bool:
        return self.covered >= LEAST_COVERAGE and self.rejected <= MOST_REJECTIONS

    @property
    def warned(self) -> bool:
        quiet_enough = 1 - self.silent >= LEAST_COVERAGE
        return quiet_enough and self.silently_rejected <= MOST_REJECTIONS and self.cautioned > 0.5


def truths(scenario: Scenario, all_metrics: bool, rows: int = POPULATION) -> dict[str, float]:
    population = scenario.draw(np.random.default_rng(0), rows, "plain")[0]
    kind = kind_of(scenario.task)
    every = [metric.key for metric in kind.metrics if metric.key not in NOT_POPULATION_FIGURES]
    found = values(population, every if all_metrics else kind.headline(population))
    return {key: value for key, value in found.items() if value is not None}


def simulate(
    scenario: Scenario, truth: dict[str, float], rows: int, trials: int, design: str = "plain"
) -> list[Result]:
    random = np.random.default_rng([1, rows])
    missed, rejected = np.full((2, trials, 2, len(truth)), np.nan)
    cautioned = np.zeros((trials, 2, 1))
    for trial in range(trials):
        models = scenario.draw(random, rows, design)
        a, b = (measure(model, seed=trial // TRIALS_PER_SEED, keys=truth) for model in models)
        cautioned[trial, :, 0] = a.caution is not None, b.caution is not None
        for column, (key, value) in enumerate(truth.items()):
            for model, estimate in enumerate((a.estimates[key], b.estimates[key])):
                if estimate.low is not None and estimate.high is not None:
                    missed[trial, model, column] = not estimate.low <= value <= estimate.high
            if difference := paired(a, b, key):
                rejected[trial, :, column] = difference.p_value < 0.05
    quiet = 1 - cautioned
    shares = [
        np.nanmean(outcome, axis=(0, 1))
        for outcome in (1 - missed, missed * quiet, rejected, rejected * quiet)
    ]
    return [Result(*row, cautioned.mean()) for row in zip(truth, *shares, strict=True)]


def _cell(result: Result) -> str:
    mark = "" if result.met else " †" if result.warned else " **missed**"
    return f"`{result.key}` {100 * result.covered:.1f} / {100 * result.rejected:.1f}{mark}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--task", type=Task, action="append", choices=list(Task))
    parser.add_argument("--all-metrics", action="store_true", help="not only the headline ones")
    parser.add_argument("--design", choices=["plain", "weights", "groups"], default="plain")
    options = parser.parse_args()
    print("| Task | Data | Rows | Covered / rejected, % | Cautioned |\n|---|---|--:|---|--:|")
    passed = True
    for scenario in SCENARIOS:
        if options.task and scenario.task not in options.task:
            continue
        truth = truths(scenario, options.all_metrics)
        for rows in options.rows:
            results = simulate(scenario, truth, rows, options.trials, options.design)
            passed &= all(result.met or result.warned for result in results)
            task, cells = scenario.task.replace("_", " "), ", ".join(map(_cell, results))
            caution = f"{results[0].cautioned:.0%}"
            print(f"| {task} | {scenario.name} | {rows:,} | {cells} | {caution} |", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
