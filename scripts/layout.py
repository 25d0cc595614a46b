"""Checks src/: the folders' one direction, no import cycle, and where `unsafe` may stand."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

PURE = {"cluster", "cache", "filter", "syntax"}
MAY_USE = {
    "command": {"node", "store", "redis", *PURE},
    "node": {"store", "redis", *PURE},
    "store": {"redis", *PURE},
    "redis": set(),
    "cluster": {"cache", "syntax"},
    "cache": {"filter", "syntax"},
    "filter": set(),
    "syntax": set(),
}
MAY_BE_UNSAFE = [("redis",), ("store", "entry_block"), ("filter", "kernel")]

# A path from the crate's root: ("cache", "guard") is cache/guard/mod.rs, and () is lib.rs.
Module = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(r"""//.*|r(#+)"(?s:.*?)"\1|"(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""")
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
USE = re.compile(r"\b(pub(?:\(.*?\))? )?use ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def paths_in(tree: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that a `use` brings in, with its path."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = [group[1] + member.strip() for member in group[2].split(",") if member.strip()]
        tree = tree.replace(group[0], ",".join(members), 1)
    for member in tree.split(","):
        text, _, alias = member.strip().partition(" as ")
        path = text.removesuffix("::self").split("::")
        yield alias or path[-1], path


class Crate:
    def __init__(self, root: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in sorted(root.rglob("*.rs")):
            parts = file.relative_to(root).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            self.code[module] = COMMENT_OR_LITERAL.sub("", file.read_text(encoding="utf-8"))
        self.names = {
            module: dict(
                pair for _, tree in USE.findall(self.product(module)) for pair in paths_in(tree)
            )
            for module in self.code
        }

    def product(self, module: Module) -> str:
        return "" if "tests" in module else UNIT_TESTS.sub("", self.code[module])

    def home_of(self, path: list[str], module: Module) -> Module:
        """The file that defines what `module` calls `path`, or the last that leads to it."""
        for step in path:
            if step in ("crate", "super"):
                module = module[:-1] if step == "super" else ()
            elif (*module, step) in self.code:
                module = (*module, step)
            elif (imported := self.names[module].get(step)) and imported[0] != step:
                module = self.home_of(imported, module)
            elif step != "self":
                break
        return module

    def used_by(self, module: Module) -> set[Module]:
        """A `pub use` in a folder's mod.rs only hands a file's name on, and does not count."""
        code = self.product(module)
        used = {self.home_of(path.split("::"), module) for path in PATH.findall(USE.sub("", code))}
        for public, tree in USE.findall(code):
            homes = {self.home_of(path, module) for _, path in paths_in(tree)}
            used |= {home for home in homes if not (public and home[: len(module)] == module)}
        return used - {module}


def faults(crate: Crate) -> Iterator[str]:
    # For each folder, what each of its files and subfolders uses among the others.
    graphs: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for module, code in crate.code.items():
        name = "::".join(module) or "lib"
        if re.search(r"\bunsafe\b", code) and not any(
            module[: len(it)] == it for it in MAY_BE_UNSAFE
        ):
            yield f"{name} has `unsafe`"
        if not module:
            continue
        if module[0] not in MAY_USE:
            yield f"{name} has no place in scripts/layout.py"
            continue
        if module[0] in PURE and re.search(r"\bredis_module\b", code):
            yield f"{name} is to be pure, but uses redis_module"
        for used in sorted(crate.used_by(module)):
            if used[:1] == module[:1]:
                ours, theirs = (*module, "mod"), (*used, "mod")
                depth = next(
                    at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b
                )
                graphs[module[:depth]][ours[depth]].add(theirs[depth])
            elif not used or used[0] not in MAY_USE[module[0]]:
                yield f"{name} uses {'::'.join(used) or 'lib'}, against the direction"
    for folder, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            steps = ", ".join(f"{user} uses {used}" for used, user in pairwise(error.args[1]))
            yield f"{'::'.join(folder)} has a cycle: {steps}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Crate(Path(sys.argv[1])))) or None)
