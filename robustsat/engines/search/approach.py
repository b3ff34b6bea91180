"""Go on from a witness to cheaper ones, in a ball that shrinks. It proves nothing.

Nodes that have closed stay closed, so the whole way down costs little more than one refutation.
The search that is left behind is of a smaller ball, and must not be resumed.
"""

from robustsat.arrays import Floats
from robustsat.engines.search import dual, local_search, witness
from robustsat.engines.search.branch_and_bound import advance, open_root
from robustsat.engines.search.factor_graph.cells import price_cells
from robustsat.engines.search.forest import Records
from robustsat.engines.search.reachability import walk_trees
from robustsat.engines.search.workspace import FOUND, SURE_SHARE, Task, Workspace
from robustsat.jit import inlined, subkernel

MARGIN = 1 - 1e-7  # keeps the last witness clear of the ball, however floats blur its cost
STALE = 0.8  # once the radius has shrunk by this, a smaller graph is worth a new start


@inlined
def approach(task: Task, workspace: Workspace, x: Floats, z: Floats) -> None:
    """The incumbent is a candidate. Overwrite z with each sure witness, until work runs out."""
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    if not (state.budgeted and state.blurs and state.goals == 1 and _is_sure(state)):
        return
    built, state.accept, state.accept_share = state.radius, state.sure, SURE_SHARE
    while state.work <= state.work_limit:
        if _is_sure(state):
            local_search.economise(task.forest, state, reach, graph)
            witness.write_nearest(task, workspace, x, z)
            spent = max(state.spent, 0.0) * MARGIN
            state.radius *= spent**0.5 if state.power == 2 else spent
            if state.radius == 0:
                return
            if state.uses_dual and state.radius > STALE * built:
                _reprice(task, workspace, spent)
            else:
                built = state.radius
                walk_trees(
                    task.forest, task.variables, task.roots, state, reach.spans, workspace.walk
                )
                open_root(task, workspace)
        if not state.pending or advance(task, workspace) < FOUND:
            return


@subkernel
def _is_sure(state: Records) -> bool:
    return state.total >= state.sure and state.spent <= SURE_SHARE


@inlined
def _reprice(task: Task, workspace: Workspace, kept: float) -> None:
    """Only this part of the budget is left. The current node is entered again."""
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    price_cells(task.variables, state, reach.spans, graph)
    local_search.place(task.forest, state, reach, graph)
    dual.set_price(state, reach.trees, graph, int(state.price * kept))
    if state.pending:
        workspace.branches[state.pending - 1].entered = False
