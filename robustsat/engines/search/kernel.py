"""The one kernel that Python calls. It does a batch of *jobs*, each one case in one row's ball.

It returns within a fraction of a second, so that Python can see Ctrl-C and the clock. There is
only one because every entry point would compile the whole search again.
"""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines import MINIMAL, RAW, SHORTENED
from robustsat.engines.search import local_search, witness
from robustsat.engines.search.approach import approach, narrow
from robustsat.engines.search.branch_and_bound import advance, open_root
from robustsat.engines.search.forest import PackedForest, Records, record
from robustsat.engines.search.gains import best_total, bound_sums
from robustsat.engines.search.nogoods import record_nogood
from robustsat.engines.search.proof_log import THEN_CLOSED, is_full, log_step
from robustsat.engines.search.reachability import walk_trees
from robustsat.engines.search.workspace import (
    CLOSED,
    DEAD,
    FOUND,
    OPEN,
    SETTLED,
    SHARE_LIMIT,
    SKIPPED,
    SURE_SHARE,
    Task,
    Workspace,
)
from robustsat.jit import inlined, kernel, subkernel

# Search up to each row's first candidate, which the caller has to replay.
DECIDE = 0
# Go on with the last job to its next candidate. REJECT adds that the last one lay in the ball and
# is of no more interest, which makes it a nogood. The job's `need` may have been raised.
RESUME, REJECT = 1, 2
# List, from the top of `witnesses`, the points whose total is within the band of the greatest.
MAXIMISE = 3
# DECIDE, and trade each candidate for nearer ones. No job can be resumed after that.
DECIDE_AND_APPROACH = 4
# RESUME in the row's ball as it is now, which lies inside the last and leaves out its candidate.
NARROW = 5

FEW_NODES = 8  # to visit so few by their best leaves is quicker than to climb first
MANY_JOBS = 3  # from so many for a row, it pays to bound all the sums first
WORK_PER_CALL = 3_000_000
WORK_PER_SECOND = 50_000_000

# Its goals and roots are ranges of the table. A lone goal takes its `need` and `band` from here.
# `end` is where the job's log, or its list of points, stops. `finish` is that of its candidate.
# No total exceeds a need by more than `excess`, so a job in which that is negative is hopeless.
JOB = record(
    row="i8", case="i8", first_goal="i8", end_goal="i8", first_root="i8", end_root="i8",
    need="i8", band="i8", outcome="i8", end="i8", finish="i8", excess="i8",
)  # fmt: skip


class GoalArrays(NamedTuple):
    margins: Records  # one for each event
    goals: Ints  # positions in `margins`
    roots: Ints  # those of all trees come first
    trees: int


class JobBatch(NamedTuple):
    jobs: Records  # a row's are adjacent, and the kernel may reorder them
    centres: Floats  # these seven are indexed by `row`
    low: Floats
    high: Floats
    top: Floats
    radii: Floats
    witnesses: Floats
    ruled_out: Floats  # as in the query, or no rows
    variables: Records
    log: Ints
    power: int
    blurs: bool
    patience: int
    nearest: bool


@kernel
def run(
    mode: int, forest: PackedForest, table: GoalArrays, workspace: Workspace, batch: JobBatch,
    first: int, work_per_job: int,
) -> int:  # fmt: skip
    """Do the jobs from `first` on, and return the next position. One that takes long stays open."""
    return _do_jobs(mode, forest, table, workspace, batch, first, work_per_job)


@subkernel
def _do_jobs(
    mode: int, forest: PackedForest, table: GoalArrays, workspace: Workspace, batch: JobBatch,
    first: int, work_per_job: int,
) -> int:  # fmt: skip
    """Apart from `run`, where counting references would cost more than an easy job does."""
    state, listed = workspace.state[0], 0
    state.work = state.logged = 0
    state.walked = -1
    for position in range(first, len(batch.jobs)):
        is_crowded = is_full(state, batch.log) or 2 * listed > len(batch.witnesses)
        if state.work > WORK_PER_CALL or is_crowded:
            return position
        if not _choose_job(forest, table, workspace, batch, position):
            continue
        job = batch.jobs[position]
        task = Task(forest, batch.variables, table.roots[job.first_root : job.end_root], batch.log)
        state.work_limit, state.first_logged = state.work + work_per_job, state.logged
        if mode in (RESUME, REJECT):
            _move_on(task, workspace, job, mode == REJECT)
        elif mode == NARROW and state.uses_dual:
            _take_ball(workspace, batch, job.row)
            narrow(task, workspace, job.outcome == SETTLED)
        else:
            _walk(forest, table, workspace, batch, job.row, task.roots)
            _take_job(table, workspace, batch, job, mode == MAXIMISE)
            open_root(task, workspace)
        if mode == MAXIMISE:
            listed = job.end = _maximise(task, workspace, batch, job, listed)
        else:
            _find_new_candidate(task, workspace, batch, job)
        if mode == DECIDE_AND_APPROACH and job.outcome >= FOUND:
            approach(task, workspace, batch.centres[job.row], batch.witnesses[job.row])
    return len(batch.jobs)


@inlined
def _choose_job(
    forest: PackedForest, table: GoalArrays, workspace: Workspace, batch: JobBatch, position: int
) -> bool:
    """Put the row's next job at this position, and say whether it takes a search."""
    state, job, earlier = workspace.state[0], batch.jobs[position], batch.jobs[position - 1]
    is_first = position == 0 or earlier.row != job.row
    if not is_first and earlier.outcome >= SKIPPED:
        job.outcome, job.end = SKIPPED, state.logged
        return False
    if is_first:
        _screen(forest, table, workspace, batch, batch.jobs[position:])
    if is_first or earlier.excess >= 0:
        _bring_strongest(batch.jobs[position:])
    if job.excess < 0:
        log_step(state, workspace.graph, batch.log, THEN_CLOSED, -1, False)
        job.outcome, job.end = CLOSED, state.logged
    return job.excess >= 0


@subkernel
def _walk(
    forest: PackedForest, table: GoalArrays, workspace: Workspace, batch: JobBatch, row: int,
    roots: Ints,
) -> None:  # fmt: skip
    """The jobs of a row share a walk of all the trees."""
    state, spans, is_whole = workspace.state[0], workspace.reach.spans, len(roots) == table.trees
    if is_whole and state.walked == row:
        return
    state.walked = row if is_whole else -1
    _take_ball(workspace, batch, row)
    walk_trees(forest, batch.variables, roots, state, spans, workspace.walk)


@subkernel
def _take_ball(workspace: Workspace, batch: JobBatch, row: int) -> None:
    state, spans = workspace.state[0], workspace.reach.spans
    state.power, state.blurs, state.radius = batch.power, batch.blurs, batch.radii[row]
    state.budgeted = state.radius < np.inf
    for v in range(batch.centres.shape[1]):
        span = spans[v]
        span.low, span.high, span.x = batch.low[row, v], batch.high[row, v], batch.centres[row, v]
        span.top = batch.top[row, v]


@inlined
def _screen(
    forest: PackedForest, table: GoalArrays, workspace: Workspace, batch: JobBatch, jobs: Records
) -> None:
    """If the first row has many jobs, find the excess of each from bounds on the sums."""
    state, trees, count = workspace.state[0], table.trees, _of_first_row(jobs)
    if count < MANY_JOBS:
        return
    _walk(forest, table, workspace, batch, jobs[0].row, table.roots[:trees])
    bound_sums(forest, trees, state, workspace.walk)
    for job in jobs[:count]:
        job.excess, j = -DEAD, job.first_goal
        while j < job.end_goal and job.excess >= 0:
            margin, j = table.margins[table.goals[j]], j + 1
            need = job.need if job.end_goal == job.first_goal + 1 else margin.need
            job.excess = min(job.excess, best_total(margin, trees, workspace.walk) - need)
        state.work += 1 + (j - job.first_goal) // 4


@subkernel
def _of_first_row(jobs: Records) -> int:
    count = 1
    while count < len(jobs) and jobs[count].row == jobs[0].row:
        count += 1
    return count


@subkernel
def _bring_strongest(jobs: Records) -> None:
    """Swap the first job with the one of its row that has the most excess."""
    strongest = 0
    for other in range(1, _of_first_row(jobs)):
        strongest = other if jobs[other].excess > jobs[strongest].excess else strongest
    if strongest:
        ours, theirs = jobs[:1].view(np.int64), jobs[strongest : strongest + 1].view(np.int64)
        for field in range(len(ours)):
            ours[field], theirs[field] = theirs[field], ours[field]


@inlined
def _take_job(
    table: GoalArrays, workspace: Workspace, batch: JobBatch, job: Records, maximising: bool
) -> None:
    state = workspace.state[0]
    state.goals = job.end_goal - job.first_goal
    for j in range(state.goals):
        goal, margin = workspace.goals[j], table.margins[table.goals[job.first_goal + j]]
        goal.plus, goal.minus, goal.slack = margin.plus, margin.minus, margin.slack
        goal.need, goal.sure = margin.need, margin.sure
    if state.goals == 1:
        workspace.goals[0].need = DEAD if maximising else job.need
    state.need = state.accept = workspace.goals[0].need
    state.band, state.sure = job.band, -DEAD if maximising else job.need + job.band
    state.maximising, state.patience = maximising, batch.patience
    # Counts of changes are exact, and other shares may be taken on trust only below the limit.
    state.accept_share = SURE_SHARE if maximising and state.blurs else SHARE_LIMIT


@inlined
def _find_new_candidate(task: Task, workspace: Workspace, batch: JobBatch, job: Records) -> None:
    """Floats cannot tell that the last witness of a descent lies just outside the next ball."""
    while True:
        _find_candidate(task, workspace, batch, job)
        if job.outcome < FOUND or not len(batch.ruled_out):
            return
        if not _are_same(batch.witnesses[job.row], batch.ruled_out[job.row]):
            return
        _move_on(task, workspace, job, False)


@subkernel
def _are_same(z: Floats, other: Floats) -> bool:
    v = 0
    while v < len(z) and (z[v] == other[v] or (np.isnan(z[v]) and np.isnan(other[v]))):
        v += 1
    return v == len(z)


@inlined
def _find_candidate(task: Task, workspace: Workspace, batch: JobBatch, job: Records) -> None:
    state, x, z = workspace.state[0], batch.centres[job.row], batch.witnesses[job.row]
    job.outcome = advance(task, workspace) if state.pending else CLOSED
    job.end, job.finish, state.offered, state.offered_share = (
        state.logged,
        RAW,
        state.total,
        state.spent,
    )
    if job.outcome == FOUND and state.goals == 1:
        if batch.nearest and state.budgeted and state.blurs:
            local_search.economise(task.forest, state, workspace.reach, workspace.graph)
        is_minimal = witness.write_tidy(task, workspace, not batch.nearest, x, z)
        job.finish = RAW if batch.nearest else MINIMAL if is_minimal else SHORTENED
    elif job.outcome >= FOUND:  # it may stand for its node, so it keeps to its cells
        witness.write_nearest(task, workspace, x, z)


@inlined
def _move_on(task: Task, workspace: Workspace, job: Records, is_nogood: bool) -> None:
    """A point that the local search found did not end the job, so it must not be found again."""
    state = workspace.state[0]
    if is_nogood:
        record_nogood(task.forest.details, state, workspace.reach)
    if job.outcome == FOUND and state.blurs and state.offered_share > SURE_SHARE:
        state.accept_share = SURE_SHARE
    elif job.outcome == FOUND:
        state.accept = state.offered + 1
        for goal in workspace.goals[: state.goals]:
            goal.accept = goal.sure if goal.accept < goal.sure else -DEAD
    if state.goals == 1:
        state.need, state.accept = job.need, max(state.accept, job.need)


@inlined
def _maximise(task: Task, workspace: Workspace, batch: JobBatch, job: Records, start: int) -> int:
    """Return where the job's list ends. The job is closed if the list is complete."""
    state, x = workspace.state[0], batch.centres[job.row]
    best, kept, end, job.outcome = DEAD, start, start, OPEN if state.patience else FOUND
    while job.outcome != CLOSED and end < len(batch.witnesses) - 1:  # the last row is spare
        has_few_nodes = state.patience > 0 and not state.uses_dual and state.pending <= FEW_NODES
        if job.outcome == FOUND and not has_few_nodes:
            state.accept = -DEAD
            local_search.climb(task.forest, state, workspace.reach, workspace.graph)
        if job.outcome != OPEN:
            is_inside = state.spent <= state.accept_share
            if is_inside and state.total > best + job.band:
                end = kept
            witness.write_nearest(task, workspace, x, batch.witnesses[end])
            end += 1
            if is_inside:
                best = max(best, state.total)
                record_nogood(task.forest.details, state, workspace.reach)
            else:
                kept = end  # it may be in the ball after all, and above every later point
            state.need, state.accept = best - job.band + 1, best + 1
        if end > start and state.work > state.work_limit:
            break
        job.outcome = advance(task, workspace)
    for position in range(start, end):
        witness.tidy_listed(task, workspace, x, batch.witnesses[position], batch.witnesses[-1])
    return end
