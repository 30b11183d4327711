"""Random PTX that multiplies, adds, packs and moves its inputs. Nothing that steers it depends on them."""

import random

from tests.case_text import CaseText, buffer, output

THREADS = 64
_INTEGERS = {"a": "int8", "b": "uint8", "c": "int16", "d": "uint16", "e": "int32"}
_FLOATS = {"f": "float32", "g": "float16", "k": "bfloat16"}
_FRAME = """.version 8.5
.target sm_90
.address_size 64
.entry random({parameters}) {{
  .reg .b16 h<4>;
  .reg .b32 t, id, u, v, mine, next, r<4>, f<4>, m<8>;
  .reg .b64 {names}, p, l<3>;
  .reg .pred c<3>, q;
  .shared .align 16 .b8 s[512];
  {pointers}
  mov.u32 t, %tid.x; mov.u32 u, %ctaid.x; mad.lo.u32 id, u, 32, t;
  setp.eq.u32 c0, u, 0; setp.lt.u32 c1, t, 16; and.b32 u, t, 1; setp.eq.u32 c2, u, 0;
  mov.u32 v, s; mad.lo.u32 mine, t, 16, v; xor.b32 u, t, 4; mad.lo.u32 next, u, 16, v;
  {body}
  mad.wide.u32 p, id, 4, y; st.global.b32 [p], r0;
  mad.wide.u32 p, id, 4, z; st.global.b32 [p], f0;
}}"""
_NUMBERS = (0, 0, 1, 2, 3, -1, -7, 127, 128, 255, 256, 32767, 65535, -32768, 0x7FFFFFFF, 0xFF00, 0xFFFF0000)
_SELECTORS = (0x5140, 0x7362, 0x3210, 0x5410, 0x7632, 0x8880, 0x9991, 0x9910, 0xBB32, 0x4440, 0x0123, 0x4321)
_ON_INTEGERS = (
    *["{load}"] * 4,
    *["{if} mad.lo.s32 {R}, {r}, {o}, {R};", "{if} add.s32 {R}, {R}, {o};", "mul.lo.s32 {R}, {r}, {o};"] * 2,
    *["{pair} mad.lo.s32 {R}, u, v, {R};"] * 3,
    *["{words} dp4a.{sign}32.{sign2}32 {R}, m0, m1, {R};", "{words} dp2a.{half}.{sign}32.{sign2}32 {R}, m0, m1, {R};"],
    "{pair} cvt.u16.u32 h0, u; cvt.u16.u32 h1, v; mul.wide.{sign}16 u, h0, h1; add.s32 {R}, {R}, u;",
    "{bytes} mul.lo.s16 h0, h0, h1; cvt.{sign}32.{sign}16 u, h0; add.s32 {R}, {R}, u;",
    "{bytes} mad.lo.s16 h0, h0, h1, h0; cvt.{sign}32.{sign}16 {R}, h0;",
    "{bytes} mul.lo.s16 h0, h0, {small}; cvt.{sign}32.{sign}16 {R}, h0;",
    "{pair} mul.lo.s32 u, u, v; cvt.{sign}64.{sign}32 l0, u; mad.wide.{sign2}32 l0, {r}, {r2}, l0;"
    " mov.b64 {{u, {R}}}, l0;",
    "mul.wide.{sign}32 l0, {r}, {o}; mov.b64 {{u, v}}, l0; mov.b64 l1, {{v, u}}; add.s64 l0, l0, l1;"
    " mov.b64 {{u, {R}}}, l0;",
    "{words} mma.sync.aligned.m8n8k16.row.col.s32.{sign}8.{sign2}8.s32 {{r0, r1}}, {{m0}}, {{m1}}, {{{r}, {r2}}};",
    "{if} sub.s32 {R}, {r}, {o};",
    "{if} mov.b32 {R}, {o};",
    "mad.lo.s32 {R}, {r}, id, {r2};",
    "{bitwise}.b32 {R}, {r}, {o};",
    "shl.b32 {R}, {r}, {shift};",
    "shr.{sign}32 {R}, {r}, {shift};",
    "bfe.{sign}32 {R}, {r}, {shift}, {field};",
    "prmt.b32 {R}, {r}, {o}, {selector};",
    "cvt.{sign}32.{sign}{field} {R}, {r};",
    "mov.b32 {{h0, h1}}, {r}; mov.b32 {{h2, h3}}, {r2}; mov.b32 {R}, {{h1, h2}};",
    "mov.b64 l0, {{{r}, {r2}}}; shr.{sign}64 l0, l0, {shift}; cvt.u32.u64 {R}, l0;",
    "max.{sign}32 {R}, {r}, {o};",
    "selp.b32 {R}, {r}, {o}, {c};",
    "setp.lt.s32 q, {r}, {r2}; @q add.s32 {R}, {R}, {o};",
    "shfl.sync.bfly.b32 u, {r}, {lanes}, 31, -1; add.s32 {R}, {R}, u;",
    "st.shared.v2.b32 [mine], {{{r}, {r2}}}; {if} st.shared.b{field} [mine + {place}], {R}; bar.sync 0;"
    " ld.shared.{sign}{width} {R}, [next + {at}]; bar.sync 0;",
    "st.shared.b32 [mine], {o}; bar.sync 0; and.b32 u, next, -49; red.shared.add.u32 [u], {r}; bar.sync 0;"
    " ld.shared.b32 {R}, [u]; bar.sync 0;",
    "mad.wide.u32 p, id, 16, {buffer}; st.global.b{field} [p + {place}], {r}; ld.global.{sign}{width} {R}, [p + {at}];",
)
_ON_FLOATS = (
    *["{float} mov.b32 {F}, u;", "{float} mov.b32 v, u; {float2} {if} fma.rn.f32 {F}, u, v, {F};"] * 3,
    "{float} mul.f32 u, u, {constant}; add.f32 {F}, {F}, u;",
    "{float} add.f32 {F}, {F}, u;",
    "{if} add.f32 {F}, {F}, {f};",
    "{if} mov.b32 {F}, {constant};",
    "{if} fma.rn.f32 {F}, {f}, {constant}, {F};",
    "sub.f32 {F}, {F}, {f};",
    "max.f32 {F}, {F}, {f};",
    "shfl.sync.bfly.b32 u, {f}, {lanes}, 31, -1; add.f32 {F}, {F}, u;",
    "{halves} mul.rn.f16x2 u, m0, m1; fma.rn.f16x2 u, m2, m1, u; mov.b32 {{h0, h1}}, u; cvt.f32.f16 {F}, h{bit};",
    "{halves} mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
    " {{f0, f1, f2, f3}}, {{m0, m1}}, {{m2}}, {{f0, f1, f2, f3}};",
    "cvt.f64.f32 l0, {f}; add.f64 l0, l0, l0; cvt.rn.f32.f64 {F}, l0;",
    "st.shared.b32 [mine], {f}; bar.sync 0; ld.shared.b32 {F}, [next]; bar.sync 0;",
)


class _Draws(dict):
    """The fields of one statement. Each is drawn once."""

    def __init__(self, rng, sources=slice(None)):
        self.rng = rng
        self.sources = sources

    def _read(self, name, type_, register):
        """From the thread's own 16 bytes."""
        size = int(type_[1:]) // 8
        return f"mad.wide.u32 p, id, 16, {name}; ld.global.{type_} {register}, [p + {self.rng.randrange(0, 16, size)}];"

    def _element(self, register, names="abcdew"):
        name = self.rng.choice(names)
        types = {"a": ["s8"], "b": ["u8"], "c": ["s16"], "d": ["u16", "s16", "u8"], "e": ["s32"], "w": ["s8"]}[name]
        return self._read(name, self.rng.choice(types), register)

    def _float(self):
        return self.rng.choice(
            [
                self._read("f", "b32", "u"),
                self._read("g", "b16", "h0") + " cvt.f32.f16 u, h0;",
                self._read("k", "b16", "h0") + " mov.b16 h1, 0; mov.b32 u, {h1, h0};",
                self._read("k", "b16", "h0") + " cvt.f32.bf16 u, h0;",
                self._read("w", "s8", "u") + " cvt.rn.f32.s32 u, u;",
            ][self.sources]
        )

    def __missing__(self, key):
        rng, choice = self.rng, self.rng.choice
        draws = {
            "R": lambda: f"r{choice((0, 0, 1, 2))}",
            "r": lambda: f"r{rng.randrange(4)}",
            "F": lambda: f"f{choice((0, 0, 1))}",
            "f": lambda: f"f{rng.randrange(4)}",
            "o": lambda: choice((f"r{rng.randrange(4)}", choice(_NUMBERS))),
            "c": lambda: f"c{rng.randrange(3)}",
            "if": lambda: choice(("", "", f"@{self['c']}", f"@!{self['c']}")),
            "sign": lambda: choice("su"),
            "half": lambda: choice(("lo", "hi")),
            "bit": lambda: rng.randrange(2),
            "small": lambda: choice((0, 3, -3, 255, 256, 257, 258, -256)),
            "bitwise": lambda: choice(("and", "or", "xor")),
            "shift": lambda: choice((0, 4, 8, 8, 16, 16, 24, 31, 32)),
            "field": lambda: choice((8, 16)),
            "width": lambda: choice((8, 16, 32)),
            "place": lambda: rng.randrange(0, 8, self["field"] // 8),
            "at": lambda: rng.randrange(0, 8, self["width"] // 8),
            "selector": lambda: choice(_SELECTORS),
            "lanes": lambda: choice((1, 16)),
            "buffer": lambda: choice("aew"),
            "constant": lambda: choice(("0f00000000", "0f00000000", "0f3F800000", "0fC0000000", "0f80000000")),
            "load": lambda: choice((self._element(self["R"]), self._read(choice("abce"), "b32", self["R"]))),
            "pair": lambda: self._element("u") + self._element("v"),
            "bytes": lambda: self._element("h0", "abw") + self._element("h1", "abw"),
            "words": lambda: self._read(choice("abw"), "b32", "m0") + self._read(choice("abw"), "b32", "m1"),
            "halves": lambda: "".join(self._read("g", "b32", f"m{number}") for number in range(3)),
            "float": self._float,
        }
        self[key] = draws[key.removesuffix("2")]()
        return self[key]


def program(seed, floats="", length=8):
    """Its output y has integers. With `floats`, which is "exact" or "real", z has small integers in floats."""
    rng = random.Random(seed)
    start = [_Draws(rng)._element(f"r{number}") + f" mov.b32 f{number}, 0;" for number in range(4)]
    # An exact sum of floats is followed only if its factors come from the same buffers.
    sources = slice(1, 2) if floats == "exact" else slice(None)
    statements = rng.choices(_ON_FLOATS if floats else _ON_INTEGERS, k=length // 2 if floats == "exact" else length)
    body = [statement.format_map(_Draws(rng, sources)) for statement in statements]
    end = "add.f32 f0, f0, f1;" if floats else rng.choice(("", "add.s32 r0, r0, r1;", "xor.b32 r0, r1, r2;"))
    sizes = {"int8": 1, "uint8": 1, "int32": 4, "float32": 4}
    arguments = {
        name: buffer(dtype, THREADS * 16 // sizes.get(dtype, 2)) for name, dtype in (_INTEGERS | _FLOATS).items()
    }
    arguments |= {name: arguments[name] | {"range": (-3, 3)} for name in _FLOATS}
    arguments["d"] |= {"range": (0, rng.choice((255, 256, 32767, 65535)))}
    arguments["b"] |= {"range": (0, rng.choice((127, 255)))}
    arguments["w"] = buffer("int8", THREADS * 16, data=[rng.randint(-2, 3) for _ in range(THREADS * 16)])
    claim = {"expect": "0", "arithmetic": "real"} if floats == "real" else {"expect": "0"}
    arguments["y"] = output("int32", THREADS, **({} if floats else claim))
    arguments["z"] = output("float32", THREADS, **(claim if floats else {}))
    code = _FRAME.format(
        parameters=", ".join(f".param .u64 {name}_" for name in arguments),
        names=", ".join(arguments),
        pointers=" ".join(f"ld.param.u64 {name}, [{name}_];" for name in arguments),
        body="\n  ".join([*start, *body, end]),
    )
    return CaseText("random.ptx", code, arguments, {"grid": THREADS // 32, "block": 32})
