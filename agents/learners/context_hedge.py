"""A learner that predicts the others from the history, with a regret bound."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.learners import context_predictors
from regretlab.agents.learners.context_predictors import LEVELS, add_with_decay, update_predictions
from regretlab.agents.learners.hedge import compute_log_actions
from regretlab.agents.parts import TIE, divide, dot, largest, mix_rows, normalise, softmax
from regretlab.agents.rule import Rule, State
from regretlab.convex.rules import add_regrets
from regretlab.core.checks import Floats, Ints, validate_float
from regretlab.core.jit import kernel
from regretlab.core.lanes import exp, minimum

VOTE_DECAYS, VOTE_STEPS = (0.9995, 0.99, 0.9, 0.72), (1.0, 0.8, 1.5, 8.0)
REGRESSION_DECAY, REGRESSION_STEP, INITIAL_WEIGHT = 0.9999, 2.75, 0.0025
ERROR_DECAY, MIN_SQUARED_ERROR, ERROR_EXPONENT = 0.999, 10.0, 0.7
"""The regression's step is divided by this power of its discounted sum of squared errors."""
MIXTURE_DECAY, MIXTURE_STEP, MIXTURE_EXPONENT = 0.9999, 0.35, 16.0

_VOTES = len(VOTE_STEPS)
_ROW_SIZE = 16  # `LEVELS` scores for each vote and for the regression, padded to the SIMD width
_MAX_GAIN, _MAX_SCORE = 4.0, 50.0  # a gain exceeds 1 only with noise


@dataclass(frozen=True, eq=False)
class ContextHedge(Rule):
    """Predicts the others from the history, and falls back on Hedge while its regret is too high.

    Each expert e recommends an own action a_e and forecasts the others' action b_e, from a context
    or a suffix match of the history and from iterated best responses. With the gains g = u − mean u
    and the action b that the others played, four votes and a logistic regression each give a
    proposal p. Each has its own decay λ and step η:

        vote:        S(e) = λ S(e) + η g(a_e),    p = argmax_a Σ_{a_e = a} exp S(e)
        regression:  S(e) = λ S(e) − η_t (q(b_e) − [b_e = b]),
                     q(b') ∝ exp(w Σ_{b_e = b'} exp S(e)),    p = the best response to q
        mixture:     M(p) = λ M(p) + ⟨p, g⟩,    y ∝ (Σ_p exp(η M(p)) p)^16

    w is an expert's initial weight, and the uniform strategy is a sixth proposal. With the expected
    regrets R_t in units of the payoff range U, and m actions:

        x_{t+1} = y                                if max R_t ≤ budget √(t ln m)
        x_{t+1} ∝ exp(2 √(ln m/(t + 1)) R_t)       otherwise

    So expected regret is at most U (1 + (budget + 1/2) √(T ln m)) against any opponent.

    Args:
        budget: The threshold on regret, as a multiple of √(t ln m). At least 0.5.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("rps", ContextHedge(), "cycle:actions=0,0,2,1,2", rounds=1000, runs=4)
        >>> round(float(match.payoff[0, :, -1].mean()), 1)  # it soon wins every round
        1.0

    References:
        The RoShamBo page of the manual gives the stages, and proves the bound.
    """

    name = "context-hedge"
    lanes = False
    budget: float = 1.0

    def __post_init__(self) -> None:
        validate_float("budget", self.budget, 0.5, 1e6)

    @staticmethod
    def update(s: State) -> None:
        add_regrets(s.regrets, s.x, s.u, -np.inf)
        _score_round(s)
        update_predictions(s)
        _update_experts(s)
        _compute_proposals(s)
        if largest(s.regrets) <= s.budget * math.sqrt(s.t * s.log_actions):
            _mix_proposals(s)
        else:
            softmax(s.x, s.regrets, 2 * math.sqrt(s.log_actions / (s.t + 1)))

    def memory(self, view: View) -> dict[str, Any]:
        m, k, proposal_count = view.actions, view.others, _VOTES + 2
        memory = context_predictors.create_memory(view)
        return memory | {
            "regrets": np.zeros(m),
            "previous_predictions": memory["predictions"],
            "scores": np.zeros((len(memory["predictions"]), _ROW_SIZE)),
            "offsets": np.zeros(_VOTES),  # subtracted from a vote's scores, to prevent overflow
            "squared_error": MIN_SQUARED_ERROR,
            "belief": np.zeros(k + 1),
            "proposals": np.full((proposal_count, m), 1 / m),  # the last one stays uniform
            "proposal_scores": np.zeros(proposal_count),
            # Scratch buffers. The extra entries are for experts with no prediction.
            "score_changes": np.zeros((m + k + 1, _ROW_SIZE)),
            "move_weights": np.zeros((m + k + 1, _ROW_SIZE)),
            "gains": np.zeros(m + 1),
            "weights": np.zeros(proposal_count),
        }

    def constants(self, view: View) -> dict[str, Any]:
        decays = np.repeat([*VOTE_DECAYS, REGRESSION_DECAY], LEVELS)
        return context_predictors.create_constants(view) | {
            "payoffs": view.scaled.T.ravel(),
            "score_decays": np.pad(decays, (0, _ROW_SIZE - len(decays))),
            "budget": float(self.budget),
            "log_actions": compute_log_actions(view),
        }

    def bound(self, view: View, rounds: Ints) -> Floats:
        return view.span * (1 + (self.budget + 0.5) * np.sqrt(rounds * compute_log_actions(view)))


@kernel
def _score_round(s: State) -> None:
    """Update the proposals' scores M, and tabulate the change of S for each predicted move."""
    m, gains, errors, scores = len(s.x), s.gains, s.belief, s.proposal_scores
    mean = dot(s.proposals[-1], s.u)
    for a in range(m):
        gains[a] = min(max(s.u[a] - mean, -_MAX_GAIN), _MAX_GAIN)
    gains[m] = 0.0
    for p in range(len(scores)):
        scores[p] = add_with_decay(scores[p], MIXTURE_DECAY, dot(s.proposals[p], gains))
    errors[int(s.other)] -= 1.0
    errors[-1] = 0.0
    s.squared_error = add_with_decay(s.squared_error, ERROR_DECAY, dot(errors, errors))
    step = REGRESSION_STEP / max(s.squared_error, MIN_SQUARED_ERROR) ** ERROR_EXPONENT
    for move in range(len(s.score_changes)):
        changes = s.score_changes[move]
        for level in range(LEVELS):
            gain = gains[s.advice[move, level]]
            for vote in range(_VOTES):
                changes[vote * LEVELS + level] = VOTE_STEPS[vote] * gain - s.offsets[vote]
            changes[_VOTES * LEVELS + level] = -step * errors[s.forecast[move, level]]


@kernel
def _update_experts(s: State) -> None:
    """Update each expert's score S, and add exp S to the weight of the move that it predicts next.

    The experts of one predictor are contiguous in a row, so that the inner loop is vectorised.
    """
    decays = s.score_decays
    s.move_weights.fill(0.0)
    for i in range(len(s.predictions)):
        scores, changes = s.scores[i], s.score_changes[s.previous_predictions[i]]
        weights = s.move_weights[s.predictions[i]]
        for e in range(_ROW_SIZE):
            scores[e] = score = add_with_decay(scores[e], decays[e], changes[e])
            weights[e] += exp(minimum(score, _MAX_SCORE))
        s.previous_predictions[i] = s.predictions[i]


@kernel
def _compute_proposals(s: State) -> None:
    """Write each vote's proposal, the regression's belief q, and the best response to q."""
    m, totals = len(s.x), s.gains
    for vote in range(_VOTES):
        total = _sum_weights(totals, s.move_weights, vote, s.advice)
        s.offsets[vote] = VOTE_DECAYS[vote] * math.log(total)
        divide(totals, total)
        _select_maxima(s.proposals[vote], totals[:m])
    _sum_weights(s.belief, s.move_weights, _VOTES, s.forecast)
    belief, proposal = s.belief[:-1], s.proposals[-2]
    softmax(belief, belief, INITIAL_WEIGHT)
    mix_rows(proposal, belief, s.payoffs)
    _select_maxima(proposal, proposal)


@kernel
def _mix_proposals(s: State) -> None:
    softmax(s.weights, s.proposal_scores, MIXTURE_STEP)
    for a in range(len(s.x)):
        s.x[a] = dot(s.weights, s.proposals[:, a]) ** MIXTURE_EXPONENT
    normalise(s.x)


@kernel
def _sum_weights(totals: Floats, move_weights: Floats, model: int, actions: Ints) -> float:
    """totals[a] = the weight in `model` of the experts whose action is a. Returns Σ totals."""
    totals.fill(0.0)
    total = 0.0
    for move in range(len(move_weights)):
        for level in range(LEVELS):
            weight = move_weights[move, model * LEVELS + level]
            totals[actions[move, level]] += weight
            total += weight
    return total


@kernel
def _select_maxima(x: Floats, values: Floats) -> None:
    """x = the uniform distribution on the maxima of `values`, which it may alias."""
    threshold = largest(values) - TIE
    for a in range(len(x)):
        x[a] = values[a] >= threshold
    normalise(x)
