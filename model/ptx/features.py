"""The first PTX version and the first target that have each form of instruction that is modelled.

The figures are those at which ptxas 13.0 starts to accept a form; `test_targets.py` compares the two. Later
targets keep each form, unless it is of one GPU alone.
"""

from __future__ import annotations

import re
from functools import lru_cache
from string import digits
from typing import NamedTuple

from ..architectures import Target
from .syntax import Instruction, Negated, Register, Sink, Special, Version


class Needs(NamedTuple):
    version: Version
    capability: int
    variant: str = ""
    """It is "f" if only variants of targets have the form, and "a" if only that variant of this one GPU does."""

    def are_met(self, version: Version, target: Target) -> bool:
        has_variant = bool(target.variant) or not self.variant
        return self.version <= version and self.is_in(target.capability) and has_variant

    def is_in(self, capability: int) -> bool:
        return self.capability == capability if self.variant == "a" else self.capability <= capability


OLDEST_VERSION = (2, 3)
"""The first with `.address_size`."""
_LAST_MINORS = {2: 3, 3: 2, 4: 3, 5: 0, 6: 5, 7: 8, 8: 8, 9: 9}
"""CUDA 13.N writes PTX 9.N, and any CUDA 13 may be installed. The forms that those add are refused as unknown."""
VERSIONS = tuple(
    (major, minor) for major, last in _LAST_MINORS.items() for minor in range(last + 1) if (major, minor) >= (2, 3)
)
_TARGETS_ADDED = {
    OLDEST_VERSION: (20, 21),
    (3, 0): (30,),
    (3, 1): (35,),
    (4, 0): (32, 50),
    (4, 1): (37, 52),
    (4, 2): (53,),
    (5, 0): (60, 61, 62),
    (6, 0): (70,),
    (6, 1): (72,),
    (6, 3): (75,),
    (7, 0): (80,),
    (7, 1): (86,),
    (7, 3): (88,),
    (7, 4): (87,),
    (7, 8): (89, 90),
    (8, 6): (100, 101),
    (8, 7): (120,),
    (8, 8): (103, 121),
    (9, 0): (110,),
}
TARGET_VERSIONS = {capability: version for version, added in _TARGETS_ADDED.items() for capability in added}
_VARIANT_VERSIONS = {"": OLDEST_VERSION, "a": (8, 0), "f": (8, 8)}

# Version, capability, and what has them: opcodes, then the qualifiers that must all be there. "|" stands between
# choices, and "*" is any opcode. A form needs the most of all the rules that it fits. Words in angle brackets stand for
# operands: see `_operand_words`. An "a" or "f" after the capability is the `variant`.
_RULES = """
    3.0 20  mad|madc cc
    3.0 20  madc
    3.0 20  pmevent mask
    3.0 30  vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2|vset2|vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4|vset4
    3.1 32  shf
    4.3 20  add|sub|addc|subc|mad|madc cc u64|s64
    4.3 50  lop3
    5.0 61  dp2a|dp4a
    6.0 30  fns
    6.5 72  cvt pack
    6.5 75  cvt pack u2|s2|u4|s4
    7.6 70  bmsk|szext
    8.0 90  add|min|max u16x2|s16x2
    8.0 90  min|max relu
    8.2 70  lop3 and|or

    4.0 20  rsqrt ftz f64
    4.2 53  add|sub|mul|fma|set|setp f16|f16x2
    6.0 53  neg f16|f16x2
    6.5 53  abs f16|f16x2
    6.5 53  set <to-integer> f16|f16x2
    7.0 75  tanh
    7.0 75  ex2 f16|f16x2
    7.0 80  * bf16|bf16x2|tf32
    7.0 80  cvt f16x2
    7.0 80  cvt|fma relu
    7.0 80  min|max f16|f16x2|NaN
    7.1 80  cvt <from-bf16>
    7.2 86  min|max xorsign
    7.8 89  cvt e4m3x2|e5m2x2
    7.8 90  add|sub|mul|set|setp|ex2|tanh|atom|red bf16|bf16x2
    7.8 90  cvt bf16 f16|f64|u8|s8|u16|s16|u32|s32|u64|s64
    7.8 90  cvt <from-bf16> ftz|<to-bf16>
    7.8 90  cvt tf32 rn|rz
    8.1 70  cvt satfinite <to-f16>|<to-f16x2>|bf16|bf16x2|tf32
    8.6 100 * f32x2
    8.8 100 min|max <three-sources>
    9.1 100f cvt e4m3x2|e5m2x2 <from-bf16x2>
    9.2 100f cvt e4m3x2|e5m2x2 <to-bf16x2>

    3.1 20  cvta|isspacep const
    3.1 32  ld nc
    3.1 32  atom|red and|or|xor|min|max b64|u64|s64
    5.0 60  atom|red cta|gpu|sys|f64
    6.0 70  * weak|relaxed|acquire|release|acq_rel
    6.0 70  fence
    6.2 60  atom|red f16x2
    6.3 70  atom|red f16|b16
    7.4 70  * L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate
    7.4 75  * L2::64B|L2::128B
    7.4 80  * L2::256B|L2::cache_hint|L2::evict_last|L2::evict_normal
    7.4 80  createpolicy|applypriority
    7.5 60  membar|fence proxy
    7.7 70  cvta|isspacep param
    7.8 20  ld|st|atom|red|cvta|isspacep|mbarrier|ldmatrix|wmma shared::cta
    7.8 20  cp mbarrier shared::cta
    7.8 90  * cluster
    8.0 90  fence proxy async
    8.1 90  atom|red v2|v4|v8
    8.2 70  * mmio
    8.3 20  * param::entry|param::func
    8.3 70  * b128
    8.4 70  * b128 sys

    6.0 30  barrier|brx
    6.0 30  bar warp
    6.0 30  shfl|vote sync
    6.0 70  match
    6.2 30  activemask
    6.2 70  nanosleep
    7.0 80  cp|mbarrier|redux
    7.1 80  mbarrier parity|<sink>
    7.5 80  cp <predicate>
    7.8 20  bar|barrier cta
    7.8 90  griddepcontrol
    7.8 90  mbarrier try_wait|<count>
    8.0 80  mbarrier acquire|release|cta|cluster
    8.0 90  elect
    8.0 90  mbarrier expect_tx|complete_tx
    8.6 90  mbarrier arrive|arrive_drop|test_wait|try_wait relaxed

    7.8 90  * shared::cluster
    7.8 90  mapa|getctarank
    8.0 90  mbarrier shared::cluster
    8.0 90  barrier cluster acquire|release|relaxed
    8.0 90  fence mbarrier_init
    8.0 90  cp bulk
    8.6 90  cp bulk <into-own-block>
    8.0 90  prefetch tensormap
    8.1 90  st|red async
    8.3 90  * tensormap::generic
    8.3 90f tensormap replace
    8.0 90f setmaxnreg
    8.0 90a wgmma
    8.2 90a wgmma sp
    8.4 90a wgmma s8 u8
    7.1 80  mma sp
    8.5 80  mma sp::ordered_metadata

    6.3 70  wmma
    6.3 72  wmma s8|u8|s32
    6.3 75  wmma m8n8k32|m8n8k128
    6.4 70  mma
    6.5 75  ldmatrix
    6.5 75  mma m16n8k8|m8n8k16|m8n8k32
    7.0 75  mma m8n8k128
    7.0 80  mma m16n8k4|m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256
    7.0 80  wmma m16n16k8
    7.0 80  mma|wmma f64
    7.1 80  mma|wmma and
    7.8 75  movmatrix
    7.8 90  stmatrix
    7.8 90  mma f64 m16n8k4|m16n8k8|m16n8k16
    8.6 100f ldmatrix m16n16
    8.4 89  mma e4m3|e5m2
    8.7 89  mma e4m3|e5m2 m16n8k16|f16

    3.1 30  * <%globaltimer>|<%globaltimer_lo>|<%globaltimer_hi>
    4.1 20  * <%dynamic_smem_size>
    5.0 20  * <%clock_hi>
    7.8 90  * <%clusterid>|<%nclusterid>|<%cluster_ctaid>|<%cluster_nctaid>|<%cluster_ctarank>|<%cluster_nctarank>
    7.8 90  * <%is_explicit_cluster>
"""
_FP8_CONVERSIONS_ON_ADA = (8, 1)
"""They came to sm_90 first."""


def _read_rule(line: str) -> tuple[Needs, list[frozenset[str]]]:
    version, capability, *words = line.split()
    major, minor = map(int, version.split("."))
    needs = Needs((major, minor), int(capability.rstrip("af")), capability.lstrip(digits))
    return needs, [frozenset(word.split("|")) for word in words]


_TABLE = [_read_rule(line) for line in _RULES.split("\n") if line]


def first_version(target: Target) -> Version | None:
    """None if there is no such target."""
    version = TARGET_VERSIONS.get(target.capability)
    return None if version is None else max(version, _VARIANT_VERSIONS[target.variant])


def _operand_words(instruction: Instruction) -> tuple[str, ...]:
    """What makes a form newer, and does not show in its mnemonic."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    words = [f"<{operand.name.partition('.')[0]}>" for operand in operands if isinstance(operand, Special)]
    if mnemonic.startswith("mbarrier.arrive") and operands:
        if isinstance(operands[0], Sink) and not mnemonic.startswith("mbarrier.arrive_drop"):
            words.append("<sink>")
        if len(operands) > 2 and ".noComplete" not in mnemonic:
            words.append("<count>")
    elif mnemonic.startswith("cp.async.bulk"):
        if ".shared::cta.global" in mnemonic:
            words.append("<into-own-block>")
    elif mnemonic.startswith("cp.async") and len(operands) > 3:
        limit = operands[3]
        if isinstance(limit, Negated) or (isinstance(limit, Register) and limit.type.kind == "pred"):
            words.append("<predicate>")
    elif len(operands) == 4 and mnemonic.startswith(("min.", "max.")):
        words.append("<three-sources>")
    return tuple(words)


@lru_cache(maxsize=1 << 14)
def _needs(mnemonic: str, operand_words: tuple[str, ...], capability: int) -> Needs:
    opcode, *qualifiers = mnemonic.split(".")
    words = {*qualifiers, *operand_words}
    types = [word for word in qualifiers if re.fullmatch(r"(?:[bsuf]|bf|tf|e\dm)\d+(?:x2)?", word)]
    if len(types) == 2:
        words |= {"<to-integer>" if types[0][0] in "su" else f"<to-{types[0]}>", f"<from-{types[1]}>"}
    fitting = [
        needs
        for needs, (opcodes, *choices) in _TABLE
        if (opcode in opcodes or "*" in opcodes) and all(choice & words for choice in choices)
    ]
    if opcode == "cvt" and capability == 89 and words & {"e4m3x2", "e5m2x2"}:
        fitting.append(Needs(_FP8_CONVERSIONS_ON_ADA, 89))
    versions, capabilities, variants = zip(Needs(OLDEST_VERSION, 20), *fitting)
    return Needs(max(versions), max(capabilities), min(filter(None, variants), default=""))


def needs_of(instruction: Instruction, target: Target) -> Needs:
    """Of a form that is not modelled, this may be too little."""
    return _needs(instruction.mnemonic, _operand_words(instruction), target.capability)
