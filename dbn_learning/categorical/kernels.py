"""The compiled loops that count and fit categorical families.

A window's states are packed into one row of bits, with no bit for a column's first state. Summing those
rows over the windows of each cell of a family's table counts every candidate parent at once, 64 states to
an instruction, at a cost that does not grow with the table.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dbn_learning.compiled import kernel


def _bit_adder(_: Any, bits: Any, word: Any, order: Any, start: Any, stop: Any, out: Any, cell: Any) -> Any:
    """out[cell, 64 * word + b] += bit b of bits[order[start:stop], word], for at most 255 windows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _, word, _, start, stop, _, cell = values
        bits, order, out = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 5)
        )
        flags, narrow, wide = (ir.VectorType(ir.IntType(width), 64) for width in (1, 8, 32))
        words = builder.extract_value(bits.shape, 1)
        sums = cgutils.alloca_once_value(builder, narrow(None))
        with cgutils.for_range(builder, stop, start=start) as loop:
            window = builder.zext(builder.load(builder.gep(order.data, [loop.index])), words.type)
            packed = builder.load(builder.gep(bits.data, [builder.add(builder.mul(window, words), word)]))
            ones = builder.zext(builder.bitcast(packed, flags), narrow)
            builder.store(builder.add(builder.load(sums), ones), sums)
        target = builder.gep(
            builder.bitcast(out.data, wide.as_pointer()), [builder.add(builder.mul(cell, words), word)]
        )
        total = builder.add(builder.load(target, align=4), builder.zext(builder.load(sums), wide))
        builder.store(total, target, align=4)

    return types.void(bits, types.intp, order, types.intp, types.intp, out, types.intp), generate


_add_bits: Any = intrinsic(_bit_adder)


@kernel
def pack(columns: np.ndarray, offsets: np.ndarray, bits: np.ndarray, totals: np.ndarray) -> None:
    """Set bit offsets[column] + state - 1 of each window, and count how often each bit is set."""
    for window in range(columns.shape[1]):
        for column in range(len(columns)):
            state = columns[column, window]
            present = np.uint64(state > 0)
            bit = np.uint64(offsets[column] + state - 1) * present
            bits[window, bit >> np.uint64(6)] |= present << (bit & np.uint64(63))
            totals[bit] += present


@kernel
def locate(columns: np.ndarray, sizes: np.ndarray, family: np.ndarray) -> np.ndarray:
    """Each window's cell in the table of `family`, whose last member varies fastest."""
    cells = np.zeros(columns.shape[1], np.uint32)
    for column in family:
        states, size = columns[column], np.uint32(sizes[column])
        for window in range(len(cells)):
            cells[window] = cells[window] * size + states[window]
    return cells


@kernel
def count(
    cells: np.ndarray, size: int, bits: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The windows in each of `size` cells, and the sum of their bits for each cell that has any."""
    table, ends = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    for window in range(len(cells)):
        table[cells[window]] += 1
    end = filled = largest = 0
    for cell in range(size):
        ends[cell] = end
        end += table[cell]
        filled += table[cell] > 0
        if table[cell] > table[largest]:
            largest = cell
    order = np.zeros(len(cells), np.uint32)
    for window in range(len(cells)):
        position = ends[cells[window]]
        order[position] = window
        ends[cells[window]] = position + 1

    # The largest cell is found by subtraction.
    sums, rest = np.zeros((filled, len(totals)), np.uint32), totals.copy()
    row = largest_row = 0
    for cell in range(size):
        if cell == largest:
            largest_row = row
        elif table[cell]:
            stop = np.int64(ends[cell])
            for start in range(stop - table[cell], stop, 255):
                for word in range(bits.shape[1]):
                    _add_bits(bits, word, order, start, min(start + 255, stop), sums, row)
            for bit in range(len(rest)):
                rest[bit] -= sums[row, bit]
        row += table[cell] > 0
    for bit in range(len(rest)):
        sums[largest_row, bit] = rest[bit]
    return table, sums


@kernel
def extend(
    table: np.ndarray, sums: np.ndarray, states: int, offsets: np.ndarray, n_log_n: np.ndarray
) -> np.ndarray:
    """For each column as one more parent: the log-likelihood, and the degrees of freedom that it adds.

    `table` and `sums` come from `count`, for a family whose child has `states` states. The degrees of
    freedom leave out empty rows and columns of each stratum.
    """
    result = np.zeros((2, len(offsets) - 1))
    margin = np.zeros(sums.shape[1], np.uint32)
    row = 0
    for first in range(0, len(table), states):
        windows = filled = 0
        for cell in range(first, first + states):
            if table[cell]:
                for bit in range(len(margin)):
                    margin[bit] += sums[row, bit]
                windows += table[cell]
                filled += 1
                row += 1
        for column in range(len(offsets) - 1 if filled > 1 else 0):
            low, high = np.uint64(offsets[column]), np.uint64(offsets[column + 1])
            value, rest, seen = 0.0, windows, 0
            for state in range(low, high):
                value -= n_log_n[margin[state]]
                rest -= margin[state]
                seen += margin[state] > 0
            value -= n_log_n[np.uint64(rest)]
            result[1, column] += (filled - 1) * (seen - (rest == 0))
            at = row - filled
            for cell in range(first, first + states):
                if table[cell]:
                    left = np.int64(table[cell])
                    for state in range(low, high):
                        value += n_log_n[sums[at, state]]
                        left -= sums[at, state]
                    value += n_log_n[np.uint64(left)]
                    at += 1
            result[0, column] += value
        for bit in range(len(margin)):
            margin[bit] = 0
    return result


@kernel
def shrink(
    table: np.ndarray, sizes: np.ndarray, family: np.ndarray, n_log_n: np.ndarray, out: np.ndarray
) -> float:
    """The family's log-likelihood. Sets out[parent] to the log-likelihood without that parent."""
    states, stride, value = sizes[family[-1]], len(table), 0.0
    for position in range(len(family)):
        # The last pass, at the child's position, sums nothing out.
        size = sizes[family[position]] if position < len(family) - 1 else 1
        stride //= size
        value = 0.0
        for block in range(0, len(table), stride * size):
            for first in range(block, block + stride, states):
                windows = 0
                for cell in range(first, first + states):
                    merged = 0
                    for state in range(size):
                        merged += table[cell + state * stride]
                    value += n_log_n[merged]
                    windows += merged
                value -= n_log_n[windows]
        out[family[position]] = value
    return value


@kernel
def softmax_loss(
    x: np.ndarray,
    slots: np.ndarray,
    scale: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    shares: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Minus the log-likelihood of `counts`, and its gradient. Leaves the probabilities in `shares`.

    A row's logits are the sum of its `terms`. Term t adds x[i] * scale[i] to a state, where i is
    slots[t, state]; an i of -1 adds nothing, and -2 rules the state out.
    """
    states = counts.shape[1]
    # Odds are multiplied, so that exp is called once for each term and not for each row.
    work = np.zeros((3, len(slots), states))
    logits, odds, excess = work[0], work[1], work[2]
    for term in range(len(slots)):
        top = 0.0
        for state in range(states):
            i = slots[term, state]
            logits[term, state] = x[i] * scale[i] if i >= 0 else 0.0
            top = max(top, logits[term, state])
        for state in range(states):
            logits[term, state] -= top
            odds[term, state] = 0.0 if slots[term, state] == -2 else np.exp(logits[term, state])
    loss = 0.0
    for row in range(len(counts)):
        windows = total = 0.0
        for state in range(states):
            product, logit = 1.0, 0.0
            for member in range(terms.shape[1]):
                product *= odds[terms[row, member], state]
                logit += logits[terms[row, member], state]
            shares[row, state] = product
            total += product
            windows += counts[row, state]
            loss -= counts[row, state] * logit
        loss += windows * np.log(total) if total > 1e-280 else np.inf  # a line search then steps back
        for state in range(states):
            shares[row, state] /= total
            residual = windows * shares[row, state] - counts[row, state]
            for member in range(terms.shape[1]):
                excess[terms[row, member], state] += residual
    gradient = np.zeros(len(x))
    for term in range(len(slots)):
        for state in range(states):
            i = slots[term, state]
            if i >= 0:
                gradient[i] = excess[term, state] * scale[i]
    return loss, gradient
