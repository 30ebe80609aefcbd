# SPDX-License-Identifier: BSD-2-Clause
"""Reads events with a parser that is not ours, and holds them to the published schema."""
import collections
import functools
import glob
import json
from pathlib import Path
from typing import Any

import jsonschema

from .paths import SCHEMA

# Validation takes a millisecond an event. Past this many of one type, it takes a sample.
VALIDATED_PER_TYPE = 300


class Events(list):
    """A list of events, each a dict. A field named like a keyword gets a `_`: `class_`."""

    def of(self, kind: str, **fields: Any) -> "Events":
        wanted = {"type": kind} | {k.rstrip("_"): v for k, v in fields.items()}
        return Events(e for e in self if all(e.get(k) == v for k, v in wanted.items()))

    def one(self, kind: str, **fields: Any) -> dict:
        found = self.of(kind, **fields)
        assert len(found) == 1, (f"{len(found)} {kind} events with {fields} among "
                                 f"{collections.Counter(self.field('type'))}: {self.of(kind)[:4]}")
        return found[0]

    def field(self, name: str) -> list:
        return [e.get(name) for e in self]

    def total(self) -> int:
        """How many occurrences these events stand for."""
        return sum(e.get("count", 1) for e in self)


def _object(pairs: list[tuple[str, Any]]) -> dict:
    result = dict(pairs)
    assert len(result) == len(pairs), f"a key is repeated in {pairs}"
    return result


def _constant(name: str) -> None:
    raise AssertionError(f"{name} is not JSON")


_decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant)


@functools.cache
def _validator() -> Any:
    schema = json.loads(SCHEMA.read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def decode(data: bytes) -> Events:
    """The complete lines as strict UTF-8 and JSON, not yet validated."""
    whole = data[:data.rfind(b"\n") + 1].decode()
    return Events(_decoder.decode(line) for line in whole.split("\n")[:-1])


def parse(data: bytes, cut_off: bool = False) -> Events:
    """Decodes and validates. Only with `cut_off` may the last line be incomplete."""
    assert cut_off or data[-1:] in (b"", b"\n"), f"the last line is cut off: {data[-200:]!r}"
    events = decode(data)
    for kind in set(events.field("type")):
        same = events.of(kind)
        for event in same[::1 + len(same) // VALIDATED_PER_TYPE]:
            error = jsonschema.exceptions.best_match(_validator().iter_errors(event))
            assert not error, f"{error.message}, at {list(error.absolute_path)} of {event}"
    return events


def read_folder(folder: Path) -> bytes:
    """The lines of a recording, rotated parts included, oldest first."""
    # A collector that cannot start removes its folder, and Path.glob fails on that.
    parts = sorted(glob.glob("events.*.jsonl", root_dir=folder), key=lambda p: int(p.split(".")[1]))
    data = b""
    for part in [*parts, "events.jsonl"]:
        try:
            data += (folder / part).read_bytes()
        except FileNotFoundError:  # not made yet, or rotated away meanwhile
            pass
    return data
