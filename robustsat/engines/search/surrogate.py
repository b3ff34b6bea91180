"""The bound for several goals at once: a surrogate constraint (Glover 1965).

A point that reaches every goal reaches any weighted sum of them. So each node bounds such a sum,
and moves weight to the goals that its best point misses.
"""

from robustsat.engines.search import dual, local_search
from robustsat.engines.search.gains import gain_of
from robustsat.engines.search.workspace import ALIVE, CLOSED, DEAD, FOUND, OPEN, Task, Workspace
from robustsat.jit import subkernel

ROOT_ROUNDS = 6
BRANCH_ROUNDS = 2
SWEEPS_PER_ROUND = 2
WEIGHT_BITS = 10  # as the format of proofs has it


@subkernel
def start(task: Task, workspace: Workspace) -> None:
    for goal in workspace.goals[: workspace.state[0].goals]:
        goal.accept, goal.constant, goal.weight = goal.need, 0, 1.0
        for root in workspace.walk.edges[: len(task.roots)]:
            if not root.below:
                goal.constant += gain_of(task.forest, goal, root.node)


@subkernel
def tighten(task: Task, workspace: Workspace) -> int:
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    for _ in range(ROOT_ROUNDS if state.depth == 1 else BRANCH_ROUNDS):
        _blend(task, workspace)
        dual.evaluate(state, reach, graph, workspace.live)
        for _ in range(SWEEPS_PER_ROUND):
            dual.sweep(state, reach.trees, graph, workspace.live)
            if state.bound < state.need:
                return CLOSED
            if state.budgeted:
                dual.reprice(state, reach.trees, graph, workspace.live, 0.5)
        local_search.start_from_favourites(state, graph)
        local_search.place(task.forest, state, reach, graph)
        if _reaches_all(task, workspace):
            return FOUND
    return OPEN


@subkernel
def each_is_possible(task: Task, workspace: Workspace) -> bool:
    """Do the best live leaves reach each goal on its own?"""
    state, reach = workspace.state[0], workspace.reach
    for goal in workspace.goals[: state.goals]:
        total = goal.constant
        for tree in reach.trees[: state.trees]:
            best = DEAD
            for leaf in reach.leaves[tree.first_leaf : tree.end_leaf]:
                if leaf.died == ALIVE:
                    best = max(best, gain_of(task.forest, goal, leaf.node))
            total += best
        if total < goal.need:
            return False
    return True


@subkernel
def _blend(task: Task, workspace: Workspace) -> None:
    """Make the weighted sum the goal, with gains rounded up and the need rounded down."""
    state, total, need = workspace.state[0], 0.0, 0
    goals = workspace.goals[: state.goals]
    for goal in goals:
        total += goal.weight
    for goal in goals:
        goal.weight = max(goal.weight / total, 0.02 / len(goals))
        goal.parts = int(goal.weight * 2**WEIGHT_BITS)
        need += goal.parts * (goal.need - goal.constant)
    state.need, state.constant = need >> WEIGHT_BITS, 0
    for leaf in workspace.reach.leaves[: state.leaves]:
        gain = 0
        for goal in goals:
            gain += goal.parts * gain_of(task.forest, goal, leaf.node)
        leaf.gain = -(-gain >> WEIGHT_BITS)
    state.work += state.leaves * len(goals) // 4


@subkernel
def _reaches_all(task: Task, workspace: Workspace) -> bool:
    """Judge the incumbent, and give more weight to each goal that it misses."""
    state, reach = workspace.state[0], workspace.reach
    reaches_all = state.spent <= state.accept_share
    for goal in workspace.goals[: state.goals]:
        total = goal.constant
        for tree in reach.trees[: state.trees]:
            total += gain_of(task.forest, goal, reach.leaves[tree.leaf].node)
        reaches_all &= total >= goal.accept
        if total < goal.need:
            goal.weight *= 1.6
    return reaches_all
