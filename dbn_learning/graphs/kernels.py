"""The compiled loops of the searches."""

import numpy as np

from dbn_learning.compiled import kernel

# Score differences below this are rounding, as between equivalent graphs.
TOLERANCE = 1e-5


@kernel
def descends(links: np.ndarray, node: int, ancestor: int) -> bool:
    """Whether a path of two arcs or more leads from `ancestor` to `node`.

    Each row of `links` lists a node's parents in its own slice, and ends with -1.
    """
    work = np.zeros((2, len(links) + 1), np.int64)
    stack, seen = work[0], work[1]
    stack[0], height = node, 1
    while height:
        height -= 1
        current = stack[height]
        for parent in links[current]:
            if parent < 0:
                break
            if parent == ancestor:
                if current != node:
                    return True
            elif not seen[parent]:
                seen[parent], stack[height] = 1, parent
                height += 1
    return False


@kernel
def best_move(gains: np.ndarray, links: np.ndarray) -> tuple[int, int, bool]:
    """The child and column whose arc it pays most to add, remove or (True) reverse; child -1 if none.

    gains[child, column] is the gain from adding or removing that arc, and gains[child, -1] the largest.
    """
    best, move = 0.0, (-1, -1, False)
    for child in range(len(gains)):
        for parent in links[child]:
            if parent < 0:
                break
            gain = gains[child, parent] + gains[parent, child]
            if gain > best + TOLERANCE and not descends(links, child, np.int64(parent)):
                best, move = gain, (child, parent, True)
        for column in range(gains.shape[1] - 1 if gains[child, -1] > best + TOLERANCE else 0):
            if gains[child, column] > best + TOLERANCE:
                cycle = False
                if column < len(gains):
                    for parent in links[column]:
                        if parent < 0:
                            break
                        cycle |= parent == child
                    cycle = cycle or descends(links, column, child)
                if not cycle:
                    best, move = gains[child, column], (child, column, False)
    return move
