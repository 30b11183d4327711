"""The copies of a campaign: one of every form, and any number of random ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..trial import Trial, generator_for
from .bulk_copies import BULK_FORMS, bulk_trial
from .clusters import cluster_trial
from .tensor_copies import TENSOR_FORMS, random_form, tensor_trial

_COPIES_PER_CLUSTER_TRIAL = 20


def copy_form_trials(seed: int) -> list[Callable[[], Trial]]:
    return [
        *(partial(bulk_trial, form.name, form, seed) for form in BULK_FORMS),
        *(partial(tensor_trial, form.name, form, seed) for form in TENSOR_FORMS),
    ]


def random_copy(seed: int, number: int) -> Trial:
    """Three in four are by a tensor map. Of the others, half have no reduction."""
    name = f"copy.{seed}.{number}"
    rng = generator_for(seed, f"the form of {name}")
    if number % 4 < 3:
        return tensor_trial(name, random_form(rng), seed)
    forms = [form for form in BULK_FORMS if bool(form.type) == (number % 8 == 7)]
    return bulk_trial(name, forms[rng.integers(len(forms))], seed)


def random_copy_trials(seed: int, copies: int) -> list[Callable[[], Trial]]:
    clusters = range(-(-copies // _COPIES_PER_CLUSTER_TRIAL))
    return [
        *(partial(random_copy, seed, n) for n in range(copies)),
        *(partial(cluster_trial, seed, n) for n in clusters),
    ]
