"""Answers the questions of gdb.rs from inside gdb, in JSON."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import gdb

Json = dict[str, Any]


def answer(request_path: str, answer_path: str) -> None:
    with open(request_path) as file:
        [(question, subjects)] = json.load(file).items()
    # By now the libraries are mapped, and none of the program's own code has run.
    gdb.execute("set breakpoint pending on")
    gdb.execute("set breakpoint always-inserted on")
    gdb.execute("tbreak __libc_start_main")
    gdb.execute("run")
    with open(answer_path, "w") as file:
        json.dump(lines(subjects) if question == "lines" else watch(subjects), file)


def lines(functions: list[str]) -> list[Json]:
    """The lines with a statement in the functions' own code, leaving out what they inline."""
    found = {}
    for name in functions:
        entry = int(gdb.parse_and_eval(f"(long) &{name}"))
        body = function_at(entry)
        table = body.function.symtab
        addresses: dict[int, set[int]] = {}
        for row in table.linetable():
            addresses.setdefault(row.line, set()).add(row.pc)
        addresses.pop(0, None)  # the ends of sequences
        # Where several lines share an address, gdb shows for each the values before the last.
        lines_at = Counter(address for rows in addresses.values() for address in rows)

        for line, rows in sorted(addresses.items()):
            if not any(entry < address < body.end for address in rows):
                continue
            point = f"{table.filename.split('/')[-1]}:{line}"
            try:
                places = gdb.decode_line(point)[1]
            except gdb.error:
                continue  # no statement starts on the line, or after it
            address = places[0].pc
            is_inside = entry < address < body.end and function_at(address).start == body.start
            if is_inside and places[0].line == line:
                found[point] = {
                    "point": point,
                    "location": f"*((char *) &{name} + {address - entry})",
                    "expressions": integers_at(address),
                    "unique": len(places) == 1 and rows == {address} and lines_at[address] == 1,
                }
    return list(found.values())


def scopes_at(address: int) -> Iterator[gdb.Block]:
    """The blocks around an address, from the innermost out to its function or inlined call."""
    block = gdb.block_for_pc(address)
    while block.function is None:
        yield block
        block = block.superblock
    yield block


def function_at(address: int) -> gdb.Block:
    return list(scopes_at(address))[-1]


def integers_at(address: int) -> list[str]:
    visible: dict[str, int] = {}
    for scope in scopes_at(address):
        for symbol in scope:
            if symbol.is_argument or symbol.is_variable:
                visible.setdefault(symbol.name, symbol.type.strip_typedefs().code)
    return [name for name, code in visible.items() if code == gdb.TYPE_CODE_INT]


def watch(probes: list[Json]) -> list[list[Json]]:
    """Runs the program to its end. For each probe, an object of values for each hit."""
    watchers = [Watcher(probe) for probe in probes]
    gdb.execute("continue")
    return [watcher.hits for watcher in watchers]


class Watcher(gdb.Breakpoint):
    def __init__(self, probe: Json) -> None:
        super().__init__(probe["location"], internal=True)
        self.expressions = probe["expressions"]
        self.hits: list[Json] = []

    def stop(self) -> bool:
        self.hits.append({text: evaluate(text) for text in self.expressions})
        return False


def evaluate(expression: str) -> int | str | None:
    """An integer or a string, or None where there is nothing to hold adit to."""
    try:
        value = gdb.parse_and_eval(expression)
        if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            return value.string()
        symbol = gdb.lookup_symbol(expression)[0]
        if symbol and symbol.is_variable and value.address is not None:
            return None  # A local in memory holds leftovers until it is assigned.
        return int(value)
    except gdb.error:
        return None
