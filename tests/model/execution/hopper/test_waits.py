"""Which polls are taken for steps that block."""

import pytest

from warpproof.model.architectures import SM_90
from warpproof.model.execution.code.program import Flow
from warpproof.model.instructions import decode
from warpproof.model.ptx.parsing.parser import parse

KERNEL = """.version 8.7
.target sm_90
.address_size 64
.entry k() {
  .reg .b32 bar, parity, v, r<4>; .reg .b64 w<2>; .reg .pred done, p; .shared .align 8 .b64 bars[4];
  mov.u32 bar, bars; mov.u32 v, %%tid.x; mov.u32 parity, %%ctaid.x;
  %s
  OVER: st.shared.u32 [bars + 24], v; ret;
}"""


def poll(address="bar", parity="parity"):
    return f"mbarrier.try_wait.parity.shared.b64 done, [{address}], {parity};"


def twice(first, second):
    return f"{first} @done bra OVER; L: {second} @!done bra L;"


BLOCKS = {
    "plain": f"L: {poll()} @!done bra L;",
    "through an integer": f"L: {poll()} selp.b32 r0, 1, 0, done; setp.eq.u32 p, r0, 0; @p bra L;",
    "sleeping": f"L: {poll()} @!done nanosleep.u32 20; @!done bra L;",
    "a first try": twice(poll(), poll()),
    "operands made again": f"L: add.u32 r0, bar, 8; and.b32 r1, parity, 1; {poll('r0', 'r1')} @!done bra L;",
    "a register that is used again": f"L: mov.u32 r0, 0; {poll(parity='r0')} @!done bra L; add.u32 r0, r0, v;",
    "backing off by a timer": f"mov.u64 w0, %globaltimer; L: {poll()} @done bra OVER; mov.u64 w1, %globaltimer; "
    "sub.u64 w1, w1, w0; setp.lt.u64 p, w1, 999; @p bra L; nanosleep.u32 99; bra L;",
}
DOES_NOT = {
    "not repeated": poll(),
    "repeated on success": f"L: {poll()} @done bra L;",
    "a way round the poll": f"L: {poll()} @done bra OVER; M: setp.eq.u32 p, v, 0; @p bra M; bra L;",
    "a way out": f"L: {poll()} @done bra OVER; setp.eq.u32 p, v, 0; @p bra L;",
    "a trap on failure": f"L: {poll()} @done bra OVER; setp.eq.u32 p, v, 0; @p trap; bra L;",
    "the next mbarrier": f"L: {poll()} @done bra OVER; add.u32 bar, bar, 8; setp.eq.u32 done, v, 0; bra L;",
    "the other parity": f"L: {poll()} xor.b32 parity, parity, 1; @!done bra L;",
    "two mbarriers": twice(poll(), poll("bar + 8")),
    "an operand that changed in between": "L: mov.u32 r0, bar; @done bra M; add.u32 bar, bar, 8; "
    f"{poll('r0')} @done bra OVER; not.pred done, done; bra L; M: mov.u32 r1, bar; {poll('r1')} @!done bra M;",
    "an unwritten operand": twice(f"mov.u32 r1, 0; {poll(parity='r1')}", poll(parity="r0")) + "mov.u32 r0, 0;",
    "a count that is kept": f"L: add.u32 v, v, 1; {poll()} @!done bra L;",
    "a mark of failure": f"L: {poll()} @!done mov.u32 v, 0; @!done bra L;",
    "which try succeeded": twice(poll(), f"mov.u32 v, 0; {poll()}"),
    "the time that it took": f"L: mov.u32 v, %clock; {poll()} @!done bra L;",
}


def first_blocks(body):
    (kernel,) = parse(KERNEL % body).kernels.values()
    return next(step for step in decode(kernel, SM_90).steps if step.may_pass).flow is Flow.PHASE


@pytest.mark.parametrize("name", BLOCKS)
def test_a_poll_blocks_if_its_failures_leave_no_trace(name):
    assert first_blocks(BLOCKS[name])


@pytest.mark.parametrize("name", DOES_NOT)
def test_no_other_does(name):
    assert not first_blocks(DOES_NOT[name])
