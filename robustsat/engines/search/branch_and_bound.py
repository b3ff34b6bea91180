"""Depth-first branch and bound on one row and one case. It can pause between any two nodes.

Nodes are bounded by their best leaves or their first moves for as long as that pays, and then by
the dual. Invariant: a point of the ball that reaches `need` lies in an open node, or has the same
leaf values as a candidate that was handed out and at least its cost, or as a nogood.
"""

from robustsat.engines.search import (
    annealing,
    best_leaf,
    branching,
    dual,
    first_move,
    local_search,
    propagation,
    surrogate,
)
from robustsat.engines.search.budget import BLANK_FLOOR
from robustsat.engines.search.factor_graph import cells
from robustsat.engines.search.factor_graph.blocks import make_blocks
from robustsat.engines.search.factor_graph.live import list_live
from robustsat.engines.search.factor_graph.slots import make_slots
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.gains import add_best_leaves
from robustsat.engines.search.nogoods import is_nogood
from robustsat.engines.search.proof_log import (
    THEN_ABOVE,
    THEN_AGAIN,
    THEN_BELOW,
    THEN_CLOSED,
    THEN_SETTLED,
    is_full,
    log_step,
    log_weights,
)
from robustsat.engines.search.reachability import join_equal_leaves, list_splits, list_trees
from robustsat.engines.search.workspace import (
    ALIVE,
    CLOSED,
    DIVIDED,
    FOUND,
    GIVEN_UP,
    OFFERED,
    OPEN,
    SETTLED,
    WORK_PER_PHASE,
    FactorGraph,
    Reachable,
    Task,
    Workspace,
)
from robustsat.jit import inlined, subkernel

OVERSHOOT = 0.7
TIGHT = 2**32  # in units of gain: about 1/4000 of the model's range
ROOT_SWEEPS = 20
MAXIMISING_SWEEPS = 5  # at a root that cannot close, since it holds the best point
BRANCH_SWEEPS = 5
LEAST_PROGRESS = 0.05  # of the gap between bound and need, for a sweep to be followed by another


@subkernel
def open_root(task: Task, workspace: Workspace) -> bool:
    """Build the root from what `walk_trees` found. Return False if the best leaves are hopeless."""
    state, walk, reach, graph = workspace.state[0], workspace.walk, workspace.reach, workspace.graph
    for goal in workspace.goals[: state.goals]:
        add_best_leaves(task.forest, goal, len(task.roots), state, walk)
        if state.bound < goal.need:
            state.pending = 0
            log_step(state, graph, task.log, THEN_CLOSED, -1, False)
            return False
    join_equal_leaves(task.forest.details, state, walk.edges)
    list_trees(len(task.roots), state, walk, reach)
    list_splits(task.forest, workspace.goals[0], state, walk.edges, reach)
    cells.mark_cuts(task.forest, state, reach, workspace.scratch.used_ranks)
    cells.make_cells(task.forest, state, reach.spans, graph, workspace.scratch)
    make_slots(task.forest, state, reach, graph, workspace.scratch)
    if state.budgeted:
        cells.price_cells(task.variables, state, reach.spans, graph)
    state.counts_moves = first_move.applies(state)
    if state.counts_moves:
        first_move.start(state, reach)
    elif state.budgeted or state.has_sets or state.goals > 1:
        state.patience = 0  # these regions are no boxes, and several goals have no best leaves
    state.has_nogood = state.uses_dual = False
    annealing.start(state, annealing.FIRST_EFFORT)
    _reset_to_root(state, workspace.branches)
    local_search.place(task.forest, state, reach, graph)
    return True


@subkernel
def advance(task: Task, workspace: Workspace) -> int:
    """Visit nodes until there is a candidate, or none is left, or it is time to pause."""
    state, branches = workspace.state[0], workspace.branches
    if _climbs_to_success(task, workspace):
        return FOUND
    while state.pending:
        node = branches[state.pending - 1]
        if state.uses_dual:
            outcome = _visit_with_dual(task, workspace, node)
        elif state.counts_moves:
            outcome = first_move.visit(task, workspace, node)
        else:
            outcome = best_leaf.visit(task, workspace, node)
        if outcome == GIVEN_UP:
            _start_dual(task, workspace)
            continue
        if outcome in (FOUND, OFFERED):
            return outcome
        state.pending -= 1
        if outcome == SETTLED:
            return SETTLED
        if outcome == DIVIDED:
            _branch(task, workspace)
        is_due = state.work > state.work_limit or is_full(state, task.log)
        if state.pending and (state.uses_dual or state.counts_moves) and is_due:
            return OPEN
    return CLOSED


@inlined
def _climbs_to_success(task: Task, workspace: Workspace) -> bool:
    """Where the best leaves overshoot by far, climbing from x is quicker than any bound."""
    state = workspace.state[0]
    if state.uses_dual or state.maximising or state.goals > 1:
        return False
    if state.bound - state.need <= OVERSHOOT * (state.need - state.total):
        return False
    local_search.climb(task.forest, state, workspace.reach, workspace.graph)
    return local_search.succeeds(state)


@inlined
def _start_dual(task: Task, workspace: Workspace) -> None:
    """Nothing has been deleted yet. The first moves' branches stand; the best leaves' do not."""
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    if state.maximising and state.has_nogood and is_nogood(task.forest.details, state, reach):
        state.pending = 0  # a climb has reached every best leaf
        return
    if state.counts_moves:
        for segment in graph.segments[: state.segments]:
            segment.multiplier = 0
    else:
        _reset_to_root(state, workspace.branches)
        state.logged = state.first_logged
    node = workspace.branches[state.pending - 1]
    node.entered = node.depth == 1
    state.uses_dual, state.counts_moves = True, False
    make_blocks(task.forest, state, reach, graph, workspace.scratch)
    _enter(workspace)
    if state.budgeted:
        for part in workspace.live.features[: state.features]:
            dual.collect_marginals(state, workspace.live, part)
        dual.reprice(state, reach.trees, graph, workspace.live, 1.0)
    if state.goals > 1:
        surrogate.start(task, workspace)
    for depth in range(2, node.depth):
        state.depth, step = depth, workspace.trail[depth]
        propagation.enter_branch(state, reach.leaves, graph, step.boundary, step.upper)
    state.depth = node.depth


@subkernel
def _enter(workspace: Workspace) -> None:
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    list_live(state, reach.leaves, graph, workspace.live)
    dual.evaluate(state, reach, graph, workspace.live)


@subkernel
def _reset_to_root(state: Records, branches: Records) -> None:
    state.pending = state.depth = 0
    _push(state, branches, -1, False)
    state.depth = 1


@inlined
def _branch(task: Task, workspace: Workspace) -> None:
    """Open both sides of the cut beneath `state.boundary`, or the node again if that is -1."""
    state, graph = workspace.state[0], workspace.graph
    then, cut = THEN_AGAIN, -1
    if state.boundary >= 0:
        then, cut = THEN_ABOVE if state.upper else THEN_BELOW, graph.cells[state.boundary].cut
        _push(state, workspace.branches, state.boundary, not state.upper)
    _push(state, workspace.branches, state.boundary, state.upper)
    log_step(state, graph, task.log, then, cut, state.uses_dual)


@subkernel
def _push(state: Records, branches: Records, boundary: int, upper: bool) -> None:
    node = branches[state.pending]
    node.depth, node.boundary, node.upper, node.entered = state.depth + 1, boundary, upper, False
    state.pending += 1


@inlined
def _visit_with_dual(task: Task, workspace: Workspace, node: Records) -> int:
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    if not node.entered:
        state.depth, node.entered = node.depth, True
        propagation.enter_branch(state, reach.leaves, graph, node.boundary, node.upper)
        if not propagation.propagate(state, reach, graph):
            log_step(state, graph, task.log, THEN_CLOSED, -1, False)
            return CLOSED
        _enter(workspace)
    if state.goals > 1:
        if not surrogate.each_is_possible(task, workspace):
            log_step(state, graph, task.log, THEN_CLOSED, -1, False)
            return CLOSED
        outcome = surrogate.tighten(task, workspace)
        if outcome != FOUND:
            log_weights(state, workspace.goals, task.log)
    else:
        outcome = _tighten(task.forest, workspace)
    if outcome == CLOSED:
        log_step(state, graph, task.log, THEN_CLOSED, -1, True)
    return _divide(task, workspace) if outcome == OPEN else outcome


@subkernel
def _tighten(forest: PackedForest, workspace: Workspace) -> int:
    """Sweep while the bound falls, and try the cells that it favours."""
    state, reach, graph, live = workspace.state[0], workspace.reach, workspace.graph, workspace.live
    at_root = MAXIMISING_SWEEPS if state.maximising else ROOT_SWEEPS
    started, stop = state.work, state.work + WORK_PER_PHASE
    for done in range(at_root if state.depth == 1 else BRANCH_SWEEPS):
        if done and state.budgeted:
            dual.reprice(state, reach.trees, graph, live, 0.5)
        gap = state.bound - state.need
        dual.sweep(state, reach.trees, graph, live)
        if state.bound < state.need:
            return CLOSED
        if state.depth == 1 or done == 0:
            local_search.start_from_favourites(state, graph)
            local_search.place(forest, state, reach, graph)
        stalled = done > 0 and state.bound - state.need > (1 - LEAST_PROGRESS) * gap
        # No bound can fall below a point that has been found.
        is_tight = state.maximising and state.bound < state.accept + TIGHT
        if local_search.succeeds(state) or stalled or is_tight or state.work > stop:
            break
    state.effort -= state.work - started
    if not local_search.succeeds(state):
        _look_around(forest, state, reach, graph)
    return FOUND if local_search.succeeds(state) else OPEN


@inlined
def _look_around(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph
) -> None:
    """Anneal when that is due. When maximising, the first climb has left little for another."""
    is_due = state.effort < 0
    if is_due:
        annealing.anneal(forest, state, reach, graph)
    if is_due or (state.depth == 1 and not state.maximising):
        local_search.climb(forest, state, reach, graph)


@inlined
def _divide(task: Task, workspace: Workspace) -> int:
    """Delete what is hopeless, and choose where to branch."""
    state, reach, graph, log = workspace.state[0], workspace.reach, workspace.graph, task.log
    deleted = propagation.delete_hopeless(state, reach, graph, workspace.live)
    if state.has_nogood and is_nogood(task.forest.details, state, reach):
        log_step(state, graph, log, THEN_AGAIN, -1, True)
        log_step(state, graph, log, THEN_SETTLED, -1, False)
        return CLOSED
    branching.pull_by_scores(workspace)
    branching.choose_cut(state, graph)
    if state.boundary < 0 and not deleted:
        state.boundary = _go_to_cheapest(task.variables, state, graph)
        if state.boundary < 0:
            log_step(state, graph, log, THEN_SETTLED, -1, False)
            local_search.place(task.forest, state, reach, graph)
            return SETTLED
    if state.boundary >= 0:
        state.upper = graph.features[graph.cells[state.boundary].feature].best >= state.boundary
    return DIVIDED


@subkernel
def _go_to_cheapest(variables: Records, state: Records, graph: FactorGraph) -> int:
    """Put each feature in its cheapest live cell, or return a boundary to branch on first.

    Rounded shares cannot tell which side of x is cheaper, so the live numbers must lie on one.
    """
    for feature in graph.features[: state.features]:
        last = feature.end_cell - 1
        end = (
            last
            if graph.cells[last].floor == BLANK_FLOOR and last != feature.home
            else feature.end_cell
        )
        below = above = feature.home
        while below >= feature.first_cell and graph.cells[below].died != ALIVE:
            below -= 1
        while above < end and graph.cells[above].died != ALIVE:
            above += 1
        if state.budgeted and feature.first_cell <= below < above < end:
            return above
        feature.at, variable = above if above < end else below, variables[feature.variable]
        if end == last and graph.cells[last].died == ALIVE and feature.at != feature.home:
            is_dearer = state.power > 0 or (variable.rise if above < end else variable.fall) > 1
            if feature.at < feature.first_cell or (state.budgeted and is_dearer):
                feature.at = last
    return -1
