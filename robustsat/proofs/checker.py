"""The checker's entry point. It trusts the model that it is given, and nothing in the file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import cached_property, lru_cache
from operator import is_not
from typing import Any, NoReturn

import numpy as np

from robustsat.errors import InputError, InvalidProof, UnsupportedModel
from robustsat.files import PathLike, check_document, read_bytes
from robustsat.models import load
from robustsat.models.evaluate import numpy_only
from robustsat.proofs import refutation
from robustsat.proofs.branches import SearchChecker
from robustsat.proofs.claim import ProofClaim, Statement
from robustsat.proofs.proof import FORMAT_VERSION, Proof
from robustsat.proofs.property_claim import PropertyStatement
from robustsat.query import Model, Query
from robustsat.spec.space import Space

MAX_PROOF_BYTES = 2**26
_BYTES_PER_BRACKET = 16  # lists and objects take far more room in memory than in a file
_BATCH_CELLS = 2**19  # rows times variables
_REFUSALS = InvalidProof, InputError, OverflowError


class InvalidRow(InvalidProof):
    """The evidence for the row at this position of a query does not hold."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"row {self.row}: {self.reason}"


class RowChecker:
    """Prepares once, and then checks the evidence for any number of rows."""

    def __init__(self, models: tuple[Model, ...], space: Space) -> None:
        self._models, self._space = models, space

    @cached_property
    def _search(self) -> SearchChecker:
        return SearchChecker(self._models, self._space)

    @numpy_only()
    def check(self, query: Query, parts: Iterable[Any]) -> None:
        """Raise InvalidRow for the first row whose part does not show that it has no witness.

        A part is a proof file's `engine` and `evidence`. One is taken for each row, in turn.
        """
        if (
            query.region.space is not self._space
            or any(map(is_not, query.models, self._models))
            or len(query.models) != len(self._models)
        ):
            raise InputError("got a query of other models or another space; expected the checker's")
        count, width = query.region.centres.shape
        size, parts = max(_BATCH_CELLS // max(width, 32), 1), iter(parts)

        @lru_cache(1)
        def out_of_reach(batch: int) -> list[list[bool]]:
            rows = np.arange(batch * size, min((batch + 1) * size, count))
            return self._search.forest.out_of_reach(query.at(rows))

        for row in range(count):
            try:
                engine, evidence = _unpacked(next(parts, None))
                if engine == "sat":
                    refutation.check(query.at([row]), evidence)
                else:
                    self._search.check(query, row, evidence, out_of_reach(row // size)[row % size])
            except _REFUSALS as error:
                raise InvalidRow(row, str(error)) from error
            del evidence  # which may be large


@numpy_only()
def check_proof(
    proof: PathLike | Proof, model: Any, target: Any = None, *, max_bytes: int = MAX_PROOF_BYTES
) -> ProofClaim:
    """Confirm a proof or a proof file, and return its claim. Raises InvalidProof with the reason.

    The models are anything that `rs.load` takes. `max_bytes` limits a file's uncompressed size.
    """
    if not isinstance(proof, Proof | str | os.PathLike):
        raise InputError(f"got {proof!r:.80}; expected a proof or the path of one")
    model, target = load(model), None if target is None else load(target)
    try:
        document = proof.to_json() if isinstance(proof, Proof) else _read(proof, max_bytes)
        statement: Statement | PropertyStatement
        if isinstance(claim := document.get("claim"), dict) and "property" in claim:
            statement = PropertyStatement.from_claim(claim, model, target)
            for query, part in statement.queries(document.get("evidence")):
                _check_evidence(query, part)
        else:
            version = document.get("version", FORMAT_VERSION)
            statement = Statement.from_claim(claim, version, model, target)
            _check_evidence(statement.query, document)
    except InvalidRow as error:
        raise InvalidProof(error.reason) from error
    except (InputError, UnsupportedModel, OverflowError) as error:
        raise InvalidProof(str(error)) from error
    return statement.to_claim()


def parse(contents: bytes, max_bytes: int = MAX_PROOF_BYTES) -> Any:
    """Strict JSON, which takes no more memory than `max_bytes` of honest evidence would."""
    if len(contents) > max_bytes:
        raise InvalidProof(f"the proof holds more than the limit of {max_bytes:,} bytes")
    if (contents.count(b"[") + contents.count(b"{")) * _BYTES_PER_BRACKET > max_bytes:
        raise InvalidProof(f"the file holds more than {max_bytes // _BYTES_PER_BRACKET:,} brackets")
    try:
        return json.loads(contents, object_pairs_hook=_without_repeats, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise InvalidProof(f"the file is not well-formed JSON: {error}") from error


def _check_evidence(query: Query, part: dict[str, Any]) -> None:
    RowChecker(query.models, query.region.space).check(query, [part])


def _unpacked(part: Any) -> tuple[str, Any]:
    if not isinstance(part, dict):
        raise InvalidProof(f"got {part!r:.40}; expected an engine and its evidence")
    if (engine := part.get("engine")) not in ("sat", "search"):
        raise InvalidProof(f"got the engine {engine!r:.40}; expected 'sat' or 'search'")
    return engine, part.get("evidence")


def _read(path: PathLike, max_bytes: int) -> dict[str, Any]:
    document: dict[str, Any] = parse(read_bytes(path, max_bytes), max_bytes)
    check_document(document, "proof", FORMAT_VERSION)
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key could show a reader one claim and the checker another."""
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return data


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")
