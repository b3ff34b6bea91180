"""What the search prepares for some models. Threats that leave their splits alone share it."""

from __future__ import annotations

import threading

from robustsat.engines.search.goal_table import GoalTable, make_table
from robustsat.engines.search.packing import joint_kinds, pack_forest, pack_units
from robustsat.engines.search.workspace import Workspace, allocate
from robustsat.models.ensemble import Ensemble
from robustsat.models.gaps import fixed_point_of
from robustsat.models.leaves import LeafKinds
from robustsat.models.trees import JointTrees
from robustsat.query.violations import Cases
from robustsat.spec.space import Space

KEPT_BYTES = 2**26


class Prepared:
    """The models' trees, as one forest."""

    def __init__(self, models: tuple[Ensemble, ...], space: Space) -> None:
        joint = JointTrees.of(*(model.trees for model in models))
        self.fixed_points = list(map(fixed_point_of, models))
        # A model's goals may stand on an estimate, but its nogoods need its own values.
        leaves = [
            each.leaves if each.model is model else LeafKinds.of(model)
            for model, each in zip(models, self.fixed_points, strict=True)
        ]
        kinds = joint_kinds([joint.spread(k, each.kind) for k, each in enumerate(leaves)])
        self.forest = pack_forest(joint.trees, kinds, *pack_units(joint, self.fixed_points), space)
        self.trees, self._variables = len(joint.trees.roots), len(space.columns)
        self.sums = sum(len(model.base) for model in models)
        self._tables: dict[Cases, GoalTable] = {}
        self._kept_bytes = 0
        self._local = threading.local()

    @classmethod
    def of(cls, models: tuple[Ensemble, ...], space: Space) -> Prepared:
        if len(models) > 1 or space.recodes:
            return cls(models, space)
        if "prepared" not in (kept := vars(models[0])):
            kept["prepared"] = cls(models, space)
        return kept["prepared"]

    def workspace(self, name: str) -> Workspace:
        """This thread's working memory. A search can wait under one name while another runs."""
        if name not in (kept := vars(self._local)):
            kept[name] = allocate(self.forest, self.trees, self._variables, self.sums)
        return kept[name]

    def table(self, cases: Cases) -> GoalTable:
        if (table := self._tables.get(cases)) is None:
            table = make_table(cases, self.fixed_points, self.trees)
            if self._kept_bytes > KEPT_BYTES:
                self._tables, self._kept_bytes = {}, 0
            self._tables[cases] = table
            self._kept_bytes += table.nbytes
        return table
