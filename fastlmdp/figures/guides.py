"""Placing a guide, a line of known slope, where it touches no curve, band or other guide."""

import numpy as np

_CLEARANCE = 0.045  # of the panel's height
_TEXT_ROOM = 0.1  # of its width, for the guide's name
_LONGEST = 0.4  # of its width

Line = tuple[np.ndarray, np.ndarray, np.ndarray]  # log x, and log y at the lower and upper edge


def place_guide(
    slope: float, window: np.ndarray, beside: Line, lines: list[Line], text: float
) -> Line:
    """A guide that ends where the x range `window` does, as near the line `beside` as is free.

    All is in logarithms. It avoids `lines`, which also give the panel's extent. Its edges leave
    room for its name, whose height is the share `text` of the panel's.
    """
    width, height = (
        np.ptp(np.concatenate([np.ravel(one[part]) for one in lines])) for part in (0, slice(1, 3))
    )
    x = np.array([max(window[0], window[1] - _LONGEST * width), window[1]])
    watched = np.linspace(x[0] - 0.02 * width, x[1] + _TEXT_ROOM * width, 40)
    rise, margin = slope * (np.minimum(watched, x[1]) - x[1]), _CLEARANCE * (height or 1.0)
    blocked = []  # ranges of y in which the guide's right end would bring it too near a line
    for places, *edges in lines:
        low, high = (np.interp(watched, places, one, np.nan, np.nan) - rise for one in edges)
        if np.isfinite(low).any():
            blocked.append((np.nanmin(low) - margin, np.nanmax(high) + margin))
    target = np.interp(x[1], beside[0], (beside[1] + beside[2]) / 2)
    free = [end for ends in blocked for end in ends if not any(a < end < b for a, b in blocked)]
    y = min(free, key=lambda one: abs(one - target), default=target + margin) + slope * (x - x[1])
    room = max(text * height - margin, 0.0)
    return x, y - room, y + room
