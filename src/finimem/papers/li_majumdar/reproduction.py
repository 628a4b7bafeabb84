"""Every result of the paper at one point, each beside the general engine's number."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from finimem.catalogue.recall import MEMORY_STATES
from finimem.errors import InputError
from finimem.model.memory import Shaped, Window
from finimem.papers import li_majumdar as lm
from finimem.papers.comparison import Comparison
from finimem.papers.li_majumdar.engine import FORGETTING, Engine
from finimem.papers.li_majumdar.strategies import RECORD_ALL, Numbers

SAMPLE_BETA = lm.Strategy(0.9, 0.8, 0.5, 0.2)
SAMPLE_GAMMA = lm.Recording(0.3, 0.6, 0.7)
"""Unremarkable probabilities, at which no term of a formula vanishes."""

_PURE = lm.Strategy(1, 1, 0, 0)
_PERIOD, _TERMINATION = 5, 0.1
_SYMBOLS = {"null": "∅", "plus": "+", "minus": "−", "safe": "c"}
_DEEPEST_COUNTER = 200_000
_MOST_PATIENT = 0.999999999999
_HOPEFUL = Shaped(FORGETTING, fix={"null": "risky", "risky:plus": "risky"})
_WARY = Shaped(
    FORGETTING,
    fix={
        "risky:plus": "risky",
        "safe:none": "safe",
        "null after risky:plus": "record",
        "null after risky:minus": "keep",
        "null after safe:none": "record",
    },
)

Rows = Iterator[Comparison]


class Reproduction:
    """`facts` are the paper's conclusions in words, and `comparisons` the numbers behind them."""

    def __init__(self, prior: float, q: float, discount: float) -> None:
        self._at, self._engine = (prior, q, discount), Engine(prior, q, discount)
        self._best, self._full = lm.optimum(*self._at), lm.full_memory(*self._at)
        if discount > _MOST_PATIENT:
            raise InputError(
                f"discount must be at most {_MOST_PATIENT} here, not {discount}: beyond that the "
                "best β(−) is too near 1 for floating point"
            )
        self._scale = (2 * q - 1) / (1 - discount)
        self.facts = _facts(prior, q, discount)
        sections = (self._bellman, self._strategy, self._optimum, self._beliefs, self._consistency)
        self.comparisons = [row for rows in (*sections, self._forgetting) for row in rows()]

    def _value(self, section: str, quantity: str, formula: Numbers, engine: float) -> Comparison:
        """A value is a difference of two terms, and as exact as the largest that they can be."""
        return Comparison(section, quantity, float(formula), engine, 1e-9, 1e-11 * self._scale)

    def _maximum(self, section: str, quantity: str, formula: Numbers, engine: float) -> Comparison:
        return Comparison(section, quantity, float(formula), engine, 1e-6, 1e-9 * self._scale)

    def _k_error(self, k: Numbers) -> float:
        """How far rounding moves the K at which a slope vanishes: a flat value leaves K vague."""
        _, q, discount = self._at
        vague = 1e-11 * (1 + discount * k) ** 2 / (discount * (2 * q - 1))
        # The engine gets K as β₋ = 1 − (1 − δ)K, whose floats are far apart.
        return float(vague + 4 * math.ulp(1.0) / (1 - discount))

    def _bellman(self) -> Rows:
        _, q, discount = self._at
        # This many steps away, what a counter does no longer shows in its value.
        decays = 16 - math.log1p(-discount) / 2
        depth = 2 + int(decays / math.hypot(math.sqrt(1 - discount**2), discount * (2 * q - 1)))
        patience = min(float(self._full.patience), 2 + 32 / -math.log(discount))
        if depth + patience > _DEEPEST_COUNTER:
            self.facts["not compared"] = f"section 2 needs over {_DEEPEST_COUNTER:,} states"
            return
        near = {max(int(patience) + step, 0) for step in (-1, 0, 1)}
        counted = max(self._engine.value(self._engine.counter(n, depth)) for n in near)
        yield self._value("2", "U(η), with full memory", self._full.value, counted)
        cutoff = self._engine.break_even(self._engine.counter(1, depth))
        yield Comparison("2", "cut-off belief", float(self._full.cutoff), cutoff, 1e-8)

    def _path(self, section: str, gamma: lm.Recording) -> Rows:
        rule = SAMPLE_BETA.rule(gamma)
        chances = lm.experimentation(SAMPLE_BETA, self._at[1], _PERIOD, gamma)
        for arm, chance, known in zip(
            ("good", "bad"), chances, self._engine.certainties, strict=True
        ):
            name = f"X_{_PERIOD} if the arm is {arm}"
            yield Comparison(section, name, float(chance), known.experimentation(rule, _PERIOD))
        name, discount = "V(β)" if gamma == RECORD_ALL else "W(β; γ)", self._at[2]
        formula, engine = lm.value(SAMPLE_BETA, *self._at, gamma), self._engine.value(rule)
        yield self._value(section, "value of the sample", formula, engine)
        yield self._value(section, f"{name} = δ × value", discount * formula, discount * engine)

    def _strategy(self) -> Rows:
        yield from self._path("3", RECORD_ALL)
        for name, slope in lm.gradient(SAMPLE_BETA, *self._at)._asdict().items():
            engine = self._engine.slope(MEMORY_STATES[name], SAMPLE_BETA)
            yield self._value("3", f"∂value/∂β({_SYMBOLS[name]})", slope, engine)

    def _optimum(self) -> Rows:
        engine, best, discount = self._engine, self._best, self._at[2]
        edges = (_PURE, lm.Strategy(1, 1, 0, 1), lm.Strategy(1, 1, 1, 0))
        found = (engine.break_even(_PURE.rule()), *map(engine.indifference, edges))
        names = ("η_0", "η_*", "η_**", "η_1")
        for name, formula, root in zip(names, best.thresholds, found, strict=True):
            yield Comparison("3", name, float(formula), root, 1e-8)
        if best.region != lm.Region.NO_EXPERIMENTATION:
            yield Comparison(
                "3", "K(η)", float(best.k), engine.best_k(), 1e-7, self._k_error(best.k)
            )
        searched = engine.best(Window(1)).value
        yield self._maximum("3", "Proposition 1: best value", best.value, searched)
        yield self._maximum("3", "max V = δ × value", discount * best.value, discount * searched)
        members = {"random-only": best.random_only, "periodic-only": best.periodic_only}
        for name, beta in (members | {"mid-ridge": best.member(0.5)}).items():
            if best.region == lm.Region.RANDOM_AND_PERIODIC and not np.isnan(beta.null):
                yield self._value("3", f"the {name} optimum", best.value, engine.value(beta.rule()))
        pure = engine.best(Window(1), deterministic=True).value
        yield self._value("3", "best pure strategy", lm.best_pure_value(*self._at), pure)

    def _beliefs(self) -> Rows:
        for label, beta, termination in (
            (f"sample, τ = {_TERMINATION}", SAMPLE_BETA, _TERMINATION),
            ("sample, τ → 0", SAMPLE_BETA, 0.0),
            ("random-only optimum, τ → 0", self._best.random_only, 0.0),
        ):
            formulas = lm.consistent_beliefs(beta, *self._at[:2], termination)._asdict()
            found = self._engine.beliefs(beta.rule(), termination)
            for name in ("plus", "minus", "safe"):
                if name in found or not np.isnan(formulas[name]):
                    quantity = f"Pr[h | {_SYMBOLS[name]}], {label}"
                    yield Comparison(
                        "4", quantity, float(formulas[name]), found.get(name, math.nan)
                    )

    def _consistency(self) -> Rows:
        _, q, discount = self._at
        beta, consistent = self._best.random_only, bool(lm.is_time_consistent(*self._at))
        tie = 1e-12 * self._scale
        # Where the prescribed safe arm only delays a fresh optimum, it loses a period of that.
        if consistent or (1 - discount) * self._best.value > 10 * tie:
            passes = self._engine.restart_gain(beta.rule()) <= tie
            yield Comparison(
                "4", "Proposition 2: consistent (1 = yes)", 1.0 * consistent, 1.0 * passes
            )
        else:
            self.facts["too close to call"] = "a restart gains less than the engine can resolve"

        def width(**change: float) -> float:
            engine = replace(self._engine, **change)
            return engine.indifference(lm.Strategy(1, 1, 1, 0)) - engine.break_even(_PURE.rule())

        span = lm.inconsistent_range(q, discount)
        yield Comparison(
            "4", "width of the inconsistent range", float(span.width), width(), 1e-8, 1e-13
        )
        for name, slope, here, low in (
            ("q", span.growth_with_q, q, 0.5),
            ("discount", span.growth_with_discount, discount, 0.0),
        ):
            step = 1e-4 if here - low < 1 - here else -1e-4
            near, far = (width(**{name: here + n * step}) for n in (1, 2))
            difference = (4 * near - far - 3 * width()) / (2 * step)
            yield Comparison("4", f"its growth with {name}", float(slope), difference, 1e-6, 1e-7)

    def _forgetting(self) -> Rows:
        engine, at = self._engine, self._at
        yield from self._path("5", SAMPLE_GAMMA)
        formula = lm.pure_experimentation_gain(SAMPLE_GAMMA, *at)
        change = engine.value(_PURE.rule(SAMPLE_GAMMA)) - engine.value(_PURE.rule())
        yield self._value("5", "gain of the sample γ to β = (1, 1, 0, 0)", formula, change)
        alone = lm.best_recording(*at)
        fixed = {
            MEMORY_STATES[name]: {"risky": chance, "safe": 1 - chance}
            for name, chance in alone.beta._asdict().items()
        }
        # Near δ = 1 the best γ₋ is too small for a search to come upon, so it gets the root.
        rooted = alone.beta.rule(lm.Recording(0, engine.best_gamma_minus(alone.beta), 1))
        searched = engine.best(Shaped(FORGETTING, fix=fixed), initial=rooted).value
        yield self._maximum("5", "Proposition 3: best γ for the same β", alone.value, searched)

        hopeful, wary = lm.hopeful_manipulation(*at), lm.wary_manipulation(*at)
        keen = engine.best(_HOPEFUL)
        yield self._maximum("5", "best hopeful (β, γ)", hopeful.value, max(keen.value, 0.0))
        if hopeful.gain > 1e-6 * self._scale and keen.choices:
            recorded = keen.choices["null after risky:plus"].get("record", 0.0)
            yield Comparison("5", "its γ(+)", float(hopeful.gamma.plus), recorded, absolute=1e-4)
            error = self._k_error(hopeful.k)
            recorded = engine.best_gamma_minus(hopeful.beta)
            yield Comparison("5", "its γ(−)", float(hopeful.gamma.minus), recorded, 1e-7, error)
            yield Comparison(
                "5", "its K", float(hopeful.k), engine.best_k(hopeful.gamma), 1e-7, error
            )
        careful = engine.best(_WARY)
        yield self._maximum("5", "best wary (β, γ)", wary.value, careful.value)
        leader = max(keen, careful, key=lambda result: result.value).controller
        searched = engine.best(FORGETTING, initial=leader).value
        yield self._maximum("5", "best (β, γ) of all", lm.best_manipulation(*at).value, searched)


def _facts(prior: float, q: float, discount: float) -> dict[str, str]:
    at = (prior, q, discount)
    best, full, joint = lm.optimum(*at), lm.full_memory(*at), lm.best_manipulation(*at)
    region, span = lm.Region(int(best.region)), lm.inconsistent_range(q, discount)
    optima = (
        "β(∅) = β(c) = 0",
        "β = (1, 1, 0, 0)",
        f"β(∅) = β(+) = 1 and (1 − β(−)) / (1 − δ(1 − β(c))) = {best.k:.8g}",
        "β(∅) = β(+) = β(−) = 1",
    )[region - 1]
    if prior == best.thresholds.zero:
        optima += ", or β = (any, 1, 0, 0)"
    numeral = ("i", "ii", "iii", "iv")[region - 1]
    policy = f"experiment until the minuses lead the pluses by {full.patience:.0f}"
    facts = {
        "parameters": f"η = {prior}, q = {q}, δ = {discount}",
        "values": "leave the first payoff undiscounted; the paper's V and W are δ times them",
        "sample": f"β(∅, +, −, c) = {_tuple(SAMPLE_BETA)}, γ(+, −, c) = {_tuple(SAMPLE_GAMMA)}",
        "full memory": {0: "never experiment", math.inf: "always experiment"}.get(
            float(full.patience), policy
        ),
        "region": f"({numeral}) {region.name.lower().replace('_', ' ')}",
        "optimal strategies": optima,
    }
    if region == lm.Region.RANDOM_AND_PERIODIC:
        periodic = best.periodic_only
        facts["random only"] = f"β = {_tuple(best.random_only)}"
        facts["periodic only"] = "none" if np.isnan(periodic.null) else f"β = {_tuple(periodic)}"
    verdict = "yes" if lm.is_time_consistent(*at) else "no"
    facts["time consistent"] = (
        f"{verdict} at this prior (inconsistent only for {span.low:.8g} < η < {span.high:.8g})"
    )
    facts["forgetting"] = "gains nothing"
    if joint.gain > 0:
        kind = "wary" if joint.gamma.minus < joint.gamma.plus else "hopeful"
        facts["forgetting"] = (
            f"gains {joint.gain:.8g}, with the {kind} β = {_tuple(joint.beta)}, "
            f"γ = {_tuple(joint.gamma)}"
        )
    return facts


def _tuple(parts: tuple[Numbers, ...]) -> str:
    """A chance just below 1 is written as a difference, so that it is not taken for 1."""
    texts = (f"1 − {1 - part:.6g}" if 0 < 1 - part < 1e-5 else f"{part:.8g}" for part in parts)
    return f"({', '.join(texts)})"
