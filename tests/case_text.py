"""Cases as text, so that they can be compared, sent to a worker and saved for a reader."""

import json
from dataclasses import dataclass, replace

from warpproof.backends import load_case


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


@dataclass(frozen=True)
class CaseText:
    """`settings` are the keys at the top of `case.toml`, and `arguments` has each `[[arg]]` by its name."""

    file: str
    code: str
    arguments: dict
    settings: dict

    @property
    def toml(self):
        tables = [{"source": self.file, **self.settings}, *({"name": n, **a} for n, a in self.arguments.items())]
        return "\n[[arg]]\n".join("".join(f"{k} = {_toml(v)}\n" for k, v in table.items()) for table in tables)

    @property
    def text(self):
        return self.toml + self.code

    def with_argument(self, name, **keys):
        return replace(self, arguments=self.arguments | {name: self.arguments[name] | keys})

    def with_settings(self, **keys):
        return replace(self, settings=self.settings | keys)

    def saved(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_text(self.code)
        (folder / "case.toml").write_text(self.toml)
        return load_case(folder)


def buffer(dtype, *shape, **keys):
    return {"dtype": dtype, "shape": shape, **keys}


def output(dtype, *shape, **keys):
    return buffer(dtype, *shape, output=True, **keys)
