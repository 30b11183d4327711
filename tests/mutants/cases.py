"""The frames in which mutants are planted."""

from pathlib import Path
from string import Template
from textwrap import dedent, indent

from tests.case_text import CaseText, buffer, output

KERNELS = Path(__file__).with_name("kernels")


def cuda_case(file, arguments, **settings):
    return CaseText(file, (KERNELS / file).read_text(), arguments, settings)


def entry(name, *body):
    """The pieces of the body in the frame of `frame.ptx`, which says what they may use."""
    text = "\n".join(dedent(piece).strip() for piece in body if piece)
    return Template((KERNELS / "frame.ptx").read_text()).substitute(name=name, body=indent(text, "  "))


def ptx_case(*body, before="", version="8.5", target="sm_90", block=32, grid=1, **settings):
    """Claims that y = x, which holds if the body leaves v alone. `before` has variables and other kernels."""
    code = f".version {version}\n.target {target}\n.address_size 64\n{dedent(before)}\n{entry('k', *body)}"
    arguments = {
        "x": buffer("int32", block * grid, range=(0, 100)),
        "y": output("int32", block * grid, expect="x"),
        "t": buffer("int32", 1024, data=0),
    }
    return CaseText("kernel.ptx", code, arguments, {"kernel": "k", "grid": grid, "block": block, **settings})
