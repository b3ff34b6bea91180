"""Go on from a witness to nearer ones, in a ball that shrinks.

Nodes that have closed stay closed, so the whole way down costs little more than one refutation.
"""

from robustsat.arrays import Floats
from robustsat.engines.search import annealing, local_search, witness
from robustsat.engines.search.branch_and_bound import advance, open_root
from robustsat.engines.search.budget import BLANK_FLOOR
from robustsat.engines.search.factor_graph.cells import price_cells
from robustsat.engines.search.forest import Records
from robustsat.engines.search.reachability import walk_trees
from robustsat.engines.search.workspace import FOUND, SURE_SHARE, Task, Workspace
from robustsat.jit import inlined, subkernel

MARGIN = 1 - 1e-7  # keeps the last witness clear of the ball, however floats blur its cost
STALE = 0.8  # once the radius has shrunk by this, a smaller graph is worth a new start


@inlined
def approach(task: Task, workspace: Workspace, x: Floats, z: Floats) -> None:
    """The incumbent is a candidate. Overwrite z with each sure witness, until work runs out.

    Floats shrink the budget, so this proves nothing, and its search must not be resumed.
    """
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
                state.price = int(state.price * spent)
                narrow(task, workspace, False)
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


@subkernel
def narrow(task: Task, workspace: Workspace, reopens: bool) -> None:
    """Cut the dual's search down to the spans and the radius, and enter the current node again.

    A node that was settled has to be reopened: its other points may be nearer than its candidate.
    """
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    if state.budgeted:
        price_cells(task.variables, state, reach.spans, graph)
        state.accept_share = SURE_SHARE if state.blurs else state.accept_share
    for feature in graph.features[: state.features]:
        _delete_outside(feature, graph.cells, reach.spans[feature.variable])
    local_search.place(task.forest, state, reach, graph)
    state.pending += reopens
    if state.pending:
        workspace.branches[state.pending - 1].entered = False
    annealing.start(state, 0)  # a nearer witness is most likely now


@subkernel
def _delete_outside(feature: Records, cells: Records, span: Records) -> None:
    """At a depth that no backtracking undoes, and with a share that no local search affords."""
    for c in range(feature.first_cell, feature.end_cell):
        is_below = c < feature.home and cells[c + 1].floor < span.low
        if is_below or (c > feature.home and span.top <= cells[c].floor < BLANK_FLOOR):
            cells[c].died, cells[c].share = 0, 2.0
