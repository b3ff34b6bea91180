"""What a campaign has compared with brute force."""

DISTINCT = "distinct "


def count_once(counts, counted, question, way, keys):
    """Each key adds to the question's total once, however often it is compared."""
    keys = [(question, key) for key in keys]
    counts[f"{question} {way}"] += len(keys)
    counts[DISTINCT + question] += len(set(keys) - counted)
    counted.update(keys)


def summary(counts):
    distinct = {n.removeprefix(DISTINCT): k for n, k in counts.items() if n.startswith(DISTINCT)}
    others = {name: number for name, number in counts.items() if not name.startswith(DISTINCT)}
    failures = others.pop("failures", 0)

    def lines(numbers):
        return [f"{number:>12,}  {name}" for name, number in numbers]

    total = [("in all", sum(distinct.values())), ("failures", failures)]
    return "\n".join(
        [
            "Comparisons, with repeats:",
            *lines(sorted(others.items())),
            "Distinct answers that agree with brute force:",
            *lines([*sorted(distinct.items()), *total]),
        ]
    )
