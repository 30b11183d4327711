"""Random PTX whose branches, loops and addresses depend on three inputs of four values each.

It is written as PTX because a compiler would drop whatever is undefined. Each thread has four words of its own in every
memory, and mostly keeps to them, so that many programs are right and many are wrong on a few inputs only.
"""

import itertools
import random

import numpy as np

from warpproof.backends import Case, Input, Output

INPUTS = np.array(list(itertools.product(range(4), repeat=3)), np.int32)
_FRAME = """.version 8.5
.target sm_90
.address_size 64
.const .align 4 .u32 table[8] = {{3, 1, 0, 2, 7, 1, 5, 4}};
.entry k(.param .u64 x_, .param .u64 y_) {{
  .reg .b32 r<5>, i<4>, t, own, u, a, b;
  .reg .b64 x, y, p, q;
  .reg .pred c, d;
  .shared .align 4 .u32 s[{words}];
  .local .align 4 .u32 l[4];
  ld.param.u64 x, [x_]; ld.param.u64 y, [y_];
  mov.u32 t, %tid.x; mov.u32 a, %ctaid.x; mad.lo.u32 own, a, {block}, t; shl.b32 own, own, 2;
  ld.global.u32 u, [x];
  and.b32 a, t, 1; mad.wide.u32 p, a, 4, x; ld.global.u32 r0, [p + 4];
  ld.global.u32 r1, [x + 8]; mov.u32 r2, u; mov.u32 r3, t;
  {body}
}}"""


class Program:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.block, self.grid = rng.choice([(1, 1), (2, 1), (2, 1), (3, 1), (3, 1), (2, 2)])
        self.recklessness = rng.choice([0, 0.1, 0.2, 0.3])
        self.is_secret = rng.random() < 0.05
        self.labels = (f"L{number}" for number in itertools.count())
        self.out_of_line = []
        start = ["shl.b32 a, t, 4; mov.u32 b, s; add.u32 a, a, b;"]
        for word in range(4):
            start += self.unless_reckless(f"st.shared.u32 [a + {4 * word}], {word};")
            start += self.unless_reckless(f"st.local.u32 [l + {4 * word}], {word};")
        start += [*self.unless_reckless("mov.u32 r4, 1;"), "bar.sync 0;"]
        end = ["mad.wide.u32 p, own, 4, y; add.u32 a, r0, r1; st.global.u32 [p], a; st.global.u32 [p + 4], r2; ret;"]
        body = [*start, *self.statements(0, (), True, rng.randint(2, 6)), *end, *self.out_of_line]
        self.text = _FRAME.format(words=4 * self.block, block=self.block, body="\n  ".join(body))

    def case(self, folder, **claim):
        (folder / "k.ptx").write_text(self.text)
        x = Input("x", "int32", [3], (0, 3), **({"secret": [(8, 11)]} if self.is_secret else {}))
        y = Output("y", "uint32", [4 * self.block * self.grid], data=9, **claim)
        return Case(folder / "k.ptx", [x, y], grid=self.grid, block=self.block)

    def is_reckless(self):
        return self.rng.random() < self.recklessness

    def unless_reckless(self, line):
        return [] if self.is_reckless() else [line]

    def register(self):
        return f"r{self.rng.choice([0, 0, 1, 1, 2, 2, 3, 4])}"

    def operand(self):
        return self.rng.choice([self.register(), str(self.rng.randrange(4))])

    def condition(self, is_uniform=False):
        rng = self.rng
        a, b = ("u", rng.randrange(4)) if is_uniform else (self.register(), self.operand())
        text = f"setp.{rng.choice(['lt', 'ge', 'eq', 'ne'])}.u32 c, {a}, {b};"
        if not is_uniform and rng.random() < 0.2:
            text += f" setp.ne.{rng.choice(['and', 'or', 'xor'])}.u32 c, {self.register()}, {self.operand()}, c;"
        return text

    def guard(self):
        return self.rng.choice(["", "", f"{self.condition()} @c", f"{self.condition()} @!c"])

    def address(self, space, is_shared_by_all):
        """Leaves it in p."""
        rng = self.rng
        index = f"and.b32 a, {self.operand()}, {7 if space == 'const' or self.is_reckless() else 3};"
        if space in ("shared", "global") and not is_shared_by_all:
            index += " mad.lo.u32 a, t, 4, a;" if space == "shared" else " add.u32 a, a, own;"
        base = {"shared": "s", "local": "l", "const": "table", "global": "y"}[space]
        return f"{index} mov.u64 p, {base}; mad.wide.u32 p, a, {rng.choice([2, 1]) if self.is_reckless() else 4}, p;"

    def access(self, is_together):
        rng = self.rng
        space, is_shared_by_all = rng.choice(["shared", "shared", "global", "local", "const"]), rng.random() < 0.25
        kinds = ["ld"] if space == "const" else ["ld", "st", "st"] if space == "local" else ["ld", "st", "st", "red"]
        kind, size = rng.choice(kinds), rng.choice(["u32", "u32", "u32", "u16", "u8"])
        address = self.address(space, is_shared_by_all and (is_together or self.is_reckless()))
        if space != "const" and rng.random() < 0.15:
            # A generic pointer into one of two objects.
            other = "global" if space == "shared" else "shared"
            address += f" cvta.{space}.u64 q, p; {self.address(other, False)} cvta.{other}.u64 p, p;"
            address, space = f"{address} {self.condition()} selp.b64 p, p, q, c;", ""
        where = f".{space}" if space else ""
        text = {
            "ld": f"ld{where}.{size} {self.register()}, [p];",
            "st": f"st{where}.{size} [p], {self.operand()};",
            "red": f"red{where}.{rng.choice(['add', 'add', 'max'])}.u32 [p], {self.operand()};",
        }[kind]
        barrier = self.unless_reckless("bar.sync 0;") if is_shared_by_all and is_together else []
        return [*barrier, f"{address} {self.guard()} {text}", *barrier]

    def collective(self):
        mask, register = (1 << self.block) - 1, self.register()
        return self.rng.choice(
            [
                "bar.sync 0;",
                f"bar.warp.sync {mask};",
                f"{self.condition()} vote.sync.ballot.b32 {register}, c, {mask};",
                f"shfl.sync.idx.b32 {register}, {self.register()}, {self.rng.randrange(self.block)}, 31, {mask};",
                f"and.b32 a, {self.register()}, 1; shfl.sync.bfly.b32 {register}, {self.register()}, a, 31, {mask};",
                f"{self.condition()} bar.red.popc.u32 {register}, 0, c;",
            ]
        )

    def branch(self, depth, loops, is_together):
        rng, other, end = self.rng, next(self.labels), next(self.labels)
        is_uniform = rng.random() < 0.3
        sides = [self.statements(depth + 1, loops, is_together and is_uniform, rng.randint(n, 2)) for n in (1, 0)]
        uni = ".uni" if (is_uniform and is_together and rng.random() < 0.3) or self.is_reckless() else ""
        start = [f"{self.condition(is_uniform)} @c bra{uni} {other};", *sides[1]]
        if rng.random() < 0.3:
            self.out_of_line += [f"{other}:", *sides[0], f"bra {end};"]
            return [*start, f"{end}:"]
        return [*start, f"bra {end};", f"{other}:", *sides[0], f"{end}:"]

    def loop(self, depth, loops, is_together):
        rng, counter = self.rng, f"i{len(loops)}"
        head, end, kind = next(self.labels), next(self.labels), rng.choice(["own", "own", "uniform", "any"])
        start = f"and.b32 {counter}, {'u' if kind == 'uniform' else self.operand()}, 3;"
        test = f"setp.gt.s32 d, {counter}, 0;"
        if kind == "any" and is_together:
            test += f" vote.sync.any.pred d, d, {(1 << self.block) - 1};"
        stays_together = is_together and kind != "own"
        body = self.statements(depth + 1, (*loops, (head, end, stays_together)), stays_together, rng.randint(1, 3))
        return [
            start,
            f"{head}:",
            f"{test} @!d bra {end}; sub.s32 {counter}, {counter}, 1;",
            *body,
            f"bra {head};",
            f"{end}:",
        ]

    def statement(self, depth, loops, is_together):
        rng = self.rng
        kind = rng.choices(["compute", "access", "branch", "loop", "leave", "meet"], [4, 6, 4, 2, 1.5, 1.5])[0]
        if kind == "access":
            return self.access(is_together)
        if kind == "branch" and depth < 3:
            return self.branch(depth, loops, is_together)
        if kind == "loop" and depth < 2:
            return self.loop(depth, loops, is_together)
        if kind == "meet" and (is_together or self.is_reckless()):
            return [self.collective()]
        if kind == "leave":
            way = f"bra {rng.choice(loops[-1][:2])}" if loops else "trap" if self.is_reckless() else "ret"
            is_uniform = bool(loops) and loops[-1][2] and not self.is_reckless()
            return [f"{self.condition(is_uniform)} @c {way};"] if is_together or not is_uniform else []
        operation = rng.choice(["add.u32", "add.u32", "sub.u32", "xor.b32", "min.u32", "mul.lo.u32", "shr.u32"])
        operation = "div.u32" if self.is_reckless() else operation
        return [f"{self.guard()} {operation} {self.register()}, {self.register()}, {self.operand()};"]

    def statements(self, depth, loops, is_together, count):
        return [line for _ in range(count) for line in self.statement(depth, loops, is_together)]
