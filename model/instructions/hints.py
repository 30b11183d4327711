"""Instructions that change how fast a kernel runs, and nothing that it computes."""

from __future__ import annotations

from ..execution.code.program import Step
from ..ptx.syntax import TYPES
from .calls import forgetting
from .decoding.decoder import Decoder, instruction

_PRIORITIES = tuple(f"L2::evict_{name}" for name in ("last", "normal", "first", "unchanged"))


@instruction("prefetch", "prefetchu")
def prefetch(d: Decoder) -> Step:
    """The address may be anything, since nothing is read."""
    if d.flag("tensormap"):
        d.require(90)
        d.address(d.operands(1)[0], d.option(("const", "param")) or "generic")
        return d.step(None)
    space = d.option(("global", "local")) or "generic"
    if "::" in d.choice(("L1", "L2", *_PRIORITIES[:2])):
        d.require(80)
    d.address(d.operands(1)[0], space)
    return d.step(None)


@instruction("applypriority")
def apply_priority(d: Decoder) -> Step:
    d.require(80)
    d.choice(["L2::evict_normal"])
    address, size = d.operands(2)
    d.address(address, d.option(["global"]) or "generic")
    d.immediate(size)
    return d.step(None)


@instruction("createpolicy")
def create_policy(d: Decoder) -> Step:
    """A policy's bits are not documented, so they count as unwritten. A cache hint does not read them."""
    d.require(80)
    kind = d.choice(("fractional", "range", "cvt"))
    d.choice(["L2"] if kind == "cvt" else _PRIORITIES)
    d.option(_PRIORITIES[2:])
    d.flag("global")
    policy = d.operands(*{"fractional": (1, 2), "range": (4,), "cvt": (2,)}[kind])[0]
    d.writer(policy, TYPES[d.choice(["b64"])])
    return d.step(forgetting(d, policy))


@instruction("pmevent")
def count_event(d: Decoder) -> Step:
    d.flag("mask")
    d.immediate(d.operands(1)[0])
    return d.step(None)


@instruction("griddepcontrol")
def overlap_launches(d: Decoder) -> Step:
    """Each launch of a case starts after the one before it has ended, so there is nothing to wait for."""
    d.require(90)
    d.choice(("launch_dependents", "wait"))
    d.operands(0)
    return d.step(None)
