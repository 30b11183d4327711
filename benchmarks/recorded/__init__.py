"""Figures that `warpproof bench` gave on hardware. Each file has the keys of a report, and the command that made it."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

RECORDED = {"h100-kernels": "H100", "h100-schemes": "H100", "h100-papers": "H100", "xeon": "Xeon", "epyc": "EPYC"}
"""By file: a short name for its hardware."""


@cache
def recorded_report(name: str) -> dict[str, Any]:
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text("utf-8"))
