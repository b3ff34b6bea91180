"""Short numbers for counterexamples. The search compiles this file, so it uses only `math`."""

import math


def short_number(near: float, far: float) -> float:
    """Of the numbers from `near` to `far` with the fewest decimal places, the closest to `near`.

    `far` may lie on either side. Where no short number fits, the answer is `near` itself.

    >>> short_number(0.50000003, 1e38), short_number(0.4371, 0.35), short_number(0.5, -3.0)
    (1.0, 0.4, 0.0)
    """
    sign = 1.0 if far >= near else -1.0
    start, end = sign * near, sign * far
    scale = 1.0
    while scale < 1e308 and abs(start * scale) < 1e15:
        digits = math.floor(start * scale)
        if digits / scale < start:
            digits += 1
        if start <= digits / scale <= end:
            return sign * digits / scale + 0.0  # never -0.0
        scale *= 10.0
    return near
