"""Keys that no plaintext/ciphertext pair can check: the next round is all there is to ask."""

from dataclasses import replace
from itertools import islice

import numpy as np

from sidelock.attacks.power.dpa import ambiguity
from sidelock.attacks.power.dpa.attempts import Attempt, Found
from sidelock.attacks.power.dpa.scan import Scan
from sidelock.attacks.power.models.hypotheses import models_for, predictions, weight_of_inputs
from sidelock.attacks.power.models.layers import Layer, key_bits
from sidelock.attacks.power.options import ModelChoice
from sidelock.attacks.power.preprocessing.texts import ENDS

_OTHER_SUBKEYS = 2  # that stand out, to refute a key; one byte of an IV changes no fewer


def candidate(attempt: Attempt) -> Found | None:
    """The key that an attempt's best guesses give, if they all stand out."""
    scan, scores = attempt.scan, attempt.scores
    if not (
        attempt.is_sure and scores.convincing.all() and ambiguity.distinct(scan, scores.best).all()
    ):
        return None
    circuit = scan.layer.circuit
    bits = key_bits(circuit, scan.layer.equations_with(dict(enumerate(scores.best))))
    key = {variable: bits[variable] for variable in circuit.key_variables}
    # Subkeys can overlap, as AES-192's do: the key must give every one of them back.
    if any(each.scan.layer.subkeys(key) != each.scores.best for each in attempt.chain):
        return None
    return Found(attempt, circuit.key_from(key), next_round=_next_round(attempt, key))


def _next_round(attempt: Attempt, key: dict[int, int]) -> bool | None:
    """A longer key, or an IV in the texts, gives a fine first round and then other subkeys."""
    scan, scores = attempt.scan, attempt.scores
    if not (layer := scan.layer.after(scores.best, False)).targets:
        return None
    models = list(islice(models_for(layer, ModelChoice(model="hw")), 1))
    if "distance" in scan.model.name:
        models += models_for(layer, ModelChoice(model="hd"))
    if scores.was_tied and (linear := weight_of_inputs(layer)):
        models.append(linear)
    expected, is_refuted = np.array(layer.subkeys(key)), False
    for model in models:
        for views in Scan(scan.leakage, layer, model, scan.deviations).scores(
            [attempt.ample_traces]
        ):
            others = max((each.convincing & (each.best != expected)).sum() for each in views)
            if others >= _OTHER_SUBKEYS:
                is_refuted = True
            elif any(each.are_first(expected).mean() > 0.5 for each in views):
                return True
    return False if is_refuted else None


def is_of_the_other_end(attempt: Attempt) -> bool:
    """Whether the next round shows that the only texts are the cipher's other ones.

    A Feistel cipher decrypts as it encrypts, so either end fits, with the wrong round's key.
    """
    scan, traces = attempt.scan, attempt.scan.leakage.traces
    (other,) = (end for end in ENDS if end != scan.layer.end)
    mirror = Layer(scan.layer.circuit, other, scan.layer.probe)
    alike = (predictions(mirror, model) for model in models_for(mirror, ModelChoice()))
    if not mirror.targets or predictions(scan.layer, scan.model) not in alike:
        return False
    if not (layer := mirror.after(attempt.scores.best)).targets:
        return False
    traces = replace(traces, arrays={**traces.arrays, other: traces.arrays[scan.layer.end]})
    leakage = replace(scan.leakage, traces=traces, origin=None)
    return any(
        each.convincing.mean() > 0.5
        for model in models_for(layer, ModelChoice())
        for views in Scan(leakage, layer, model, scan.deviations).scores([attempt.ample_traces])
        for each in views
    )
