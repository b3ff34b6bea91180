"""A spec matched to its model and its table. All mistakes come to light here, before any work."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from robustsat.errors import InputError
from robustsat.files import PathLike, sha256_of
from robustsat.inputs.models import Models
from robustsat.inputs.properties import DETAILS, PROPERTIES, StatedProperty
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables import TableFile, with_records
from robustsat.inputs.threat_file import THREAT_KEYS, StatedThreat, threat_from_table
from robustsat.jobs.counting import Count
from robustsat.models.mlflow_folder import model_files
from robustsat.query import shared_columns
from robustsat.query.assertion import Assertion
from robustsat.signoff import keys
from robustsat.signoff.keys import key_of, naming
from robustsat.signoff.spec_file import StatedCheck, read_spec
from robustsat.signoff.tasks import AuditTask, PropertyTask, Task
from robustsat.spec.dtypes import FLOAT64, RowType
from robustsat.spec.space import Space, whole_domain
from robustsat.verify.arguments import checked_tolerance
from robustsat.verify.dispatch import engine_for
from robustsat.verify.report import File, Subject

Built = TypeVar("Built")


class Plan:
    def __init__(
        self, path: PathLike, allow_pickle: bool, trusts_spec: bool,
        vet: Callable[[File], Any] = bool,
    ) -> None:  # fmt: skip
        """Only if it `trusts_spec` can the file itself allow pickles, which run code.

        `vet` sees each model's and table's file before that is read.
        """
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"got {path!r:.80}; expected the path of a spec file")
        self.path, self._vet = Path(path), vet
        self._files: dict[Path, File] = {}
        self._table_for = cache(self._open_table)
        with naming(str(path)):
            self._own = File("spec", self.path.name, sha256_of(self.path))
            self._spec = spec = read_spec(self.path)
            self.title = spec.top.get("title", f"Sign-off of {Path(spec.top['model']).name}")
            options = {key: spec.top[key] for key in keys.LOADING if key in spec.top}
            if options.pop("allow_pickle", False) and not allow_pickle:
                if not trusts_spec:
                    raise InputError(
                        "has allow_pickle, but a pickle can run any code; if you trust the "
                        "model's file, say so with '--allow-pickle', or allow_pickle=True in Python"
                    )
                allow_pickle = True
            with naming("model"):
                self._models = Models(
                    self._file("model", spec.top["model"]), allow_pickle, **options
                )
                _ = self._models.model
            self._models_for = cache(self._models.against)
            self.tasks = list(map(self._task, spec.checks))
            self._try_rows()

    @property
    def files(self) -> list[File]:
        """The inputs, with their paths as the spec gives them."""
        return [*self._files.values(), self._own]

    def refuse_changed_files(self) -> None:
        for path, file in self._files.items():
            if sha256_of(path) != file.sha256:
                raise InputError(f"{path} changed while the checks were running; run them again")

    def _file(self, role: str, stated: str) -> Path:
        path = self.path.parent / stated
        if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for an overlong name)
            raise InputError(f"found no file {path}; a path is relative to the spec's folder")
        for inner in [path] if role == "table" else model_files(path):
            if not inner.is_file():
                raise InputError(f"{inner} is not a regular file")
            if inner not in self._files:
                shown = (Path(stated) if path.is_dir() else Path(stated).parent) / inner.name
                self._files[inner] = File(role, shown.as_posix(), sha256_of(inner))
                self._vet(self._files[inner])
        return path

    def _task(self, check: StatedCheck) -> Task:
        values, key = check.values, "target" if check.is_audit else "agrees_with"
        with naming(check.place), naming(key if key in values else "target_threshold"):
            path = self._file("target", values[key]) if key in values else None
            if path is None and "target_threshold" in values:
                raise InputError(f"got it with no second model; expected the key {key} too")
            models = self._models_for(path, values.get("target_threshold"))
            shared_columns(models.model, models.target)
        table = self._table_for(models) if self._spec.data else None
        if models.dtype:  # a mistake in it is no check's
            with naming("dtype"):
                models.for_rows(*_row_type_and_names(models, table))
        with naming(check.place):
            if check.is_audit and table:
                return self._audit(check, models, table)
            return self._property(check, models, table)

    def _open_table(self, models: Models) -> TableFile:
        options = dict(self._spec.data)
        with naming("[data]"):
            path, reading = self._file("table", options.pop("path")), Reading(**options)
            reading = reading.without_label() if models.target_path else reading
            return TableFile.for_models(path, models, reading)

    def _audit(self, check: StatedCheck, models: Models, table: TableFile) -> AuditTask:
        values = check.values
        with naming("target"):
            model, target = models.for_rows(table.row_type(), table.names)
        columns = shared_columns(model, target)

        def build(stated: StatedThreat) -> Any:
            Space.of(threat := stated.threat(table.names, table.by_name, columns), columns)
            return threat

        threat = self._from_threat_keys(values, models, table, build)
        if model.classes is None and "tolerance" not in values:
            raise InputError("has no key 'tolerance'; expected how far a regressor may be off")
        with naming("tolerance"):
            tolerance = checked_tolerance(values.get("tolerance"), model)
        with naming("engine"):
            sides = (model,) if target is None else (model, target)
            engine_for(sides, values.get("engine", "auto"), proof=True)
        subject = Subject(
            model, threat, table.names, target, tolerance, table.labelled,
            models.model_path.name, table.path.name,
            aim=models.aim(values.get("into", ()), values.get("attackers", ())),
            target_name=values.get("target"), omitted=models.omitted,
        )  # fmt: skip
        return AuditTask(check, subject, table, Count(subject, table, values.get("by")))

    def _property(
        self, check: StatedCheck, models: Models, table: TableFile | None
    ) -> PropertyTask:
        values, columns = check.values, shared_columns(models.model, models.target)
        found, names = _row_type_and_names(models, table)
        dtype, by_name = models.row_type(found, names), bool(columns.names)
        wanted = StatedProperty.among(
            {option: values.get(key_of(option)) for option in [*PROPERTIES, *DETAILS]}
        )

        def build(stated: StatedThreat) -> Any:
            Space.of(whole_domain(domain := stated.domain_for(names, by_name), columns), columns)
            return domain

        domain = self._from_threat_keys(values, models, table, build)
        with naming(key_of(wanted.option)):
            asked = wanted.property(models, dtype, names, by_name)
            assertion = Assertion(models.model.for_rows(dtype), asked, domain).for_rows(None)
            _ = assertion.obligations
        with naming("engine"):
            engine_for(assertion.models, values.get("engine", "auto"), proof=True)
        return PropertyTask(check, assertion, names, table, models.omitted)

    def _from_threat_keys(
        self, values: dict[str, Any], models: Models, table: TableFile | None,
        build: Callable[[StatedThreat], Built],
    ) -> Built:  # fmt: skip
        """An error is put down to the first key at which it arises."""
        entries = [(key, values[key]) for key in THREAT_KEYS if key in values and key != "domain"]
        entries += [(f"domain.{key}", value) for key, value in values["domain"].items()]

        def attempt(count: int) -> Built:
            given = {key: value for key, value in entries[:count] if "." not in key}
            domain = {key.partition(".")[2]: value for key, value in entries[:count] if "." in key}
            stated = threat_from_table(given | {"domain": domain}, self.path)
            if stated.data_path:
                self._file("table", domain["from_data"])
                reading = table.reading if table else Reading()
                stated = with_records(stated, models, reading)
            return build(stated)

        try:
            return attempt(len(entries))
        except InputError as error:
            for count, (key, _) in enumerate(entries, 1):
                if _error_of(attempt, count) == str(error):
                    raise InputError(f"{key}: {error}") from error
            raise

    def _try_rows(self) -> None:
        """Read each table through, so that its last row cannot spoil hours of work."""
        audits = [task for task in self.tasks if isinstance(task, AuditTask)]
        for table in dict.fromkeys(task.table for task in audits):
            for chunk in table.keeping():
                for task in audits:
                    if task.table is table:
                        with naming(task.stated.place):
                            task.accept(chunk)


def _row_type_and_names(models: Models, table: TableFile | None) -> tuple[RowType, list[str]]:
    if table:
        return table.row_type(), table.names
    return FLOAT64, shared_columns(models.model, models.target).shown_names


def _error_of(attempt: Callable[[int], Any], count: int) -> str | None:
    try:
        attempt(count)
    except InputError as error:
        return str(error)
    return None
