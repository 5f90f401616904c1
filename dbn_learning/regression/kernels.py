"""The compiled loops that score Gaussian families from a matrix of covariances.

Column c has the terms from starts[c] to starts[c + 1], of which the first linear[c] make a plain effect and
the rest make it smooth. A child's response is its plain terms. Log-likelihoods leave out a constant.
"""

import numpy as np

from dbn_learning.compiled import kernel


@kernel
def price(costs: np.ndarray, outputs: int, terms: int, charge: float) -> float:
    """The penalty for `terms` terms in each of `outputs` predictors, with their parents' `charge`.

    `costs` holds the observations, the penalty for a parameter, and the base terms. As in AICc, the price
    climbs when few observations are left for each term, since chance then gains more.
    """
    return (costs[1] * outputs * terms + charge) * costs[0] / max(costs[0] - costs[2] - terms - 1, 0.01)


@kernel
def _factor(matrix: np.ndarray, size: int) -> None:
    """Turn the lower triangle of matrix[:size, :size] into its Cholesky factor."""
    for i in range(size):
        for j in range(i + 1):
            value = matrix[i, j]
            for k in range(j):
                value -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = value / matrix[j, j] if j < i else np.sqrt(max(value, 1e-11))


@kernel
def _list_terms(family: np.ndarray, sizes: np.ndarray, starts: np.ndarray, terms: np.ndarray) -> int:
    """List the first sizes[i] terms of each member of `family`, and count them."""
    count = 0
    for member in range(len(family)):
        for term in range(sizes[member]):
            terms[count] = starts[family[member]] + term
            count += 1
    return count


@kernel
def _score(
    covariances: np.ndarray,
    starts: np.ndarray,
    family: np.ndarray,
    sizes: np.ndarray,
    charges: np.ndarray,
    costs: np.ndarray,
) -> tuple[float, float]:
    """The score and the log-likelihood of the last member of `family`, given the others."""
    count, charge = 0, 0.0
    for member in range(len(family)):
        count += sizes[member]
        if sizes[member] and member < len(family) - 1:
            charge += charges[family[member]]
    terms, matrix = np.empty(count, np.int64), np.empty((count, count))
    _list_terms(family, sizes, starts, terms)
    for i in range(count):
        for j in range(i + 1):
            matrix[i, j] = covariances[terms[i], terms[j]]
    _factor(matrix, count)
    likelihood = 0.0
    for i in range(count - sizes[-1], count):
        likelihood -= costs[0] * np.log(matrix[i, i])
    return likelihood - price(costs, sizes[-1], count - sizes[-1], charge), likelihood


@kernel
def fit_family(
    covariances: np.ndarray,
    starts: np.ndarray,
    linear: np.ndarray,
    family: np.ndarray,
    charges: np.ndarray,
    costs: np.ndarray,
) -> tuple[float, float, np.ndarray]:
    """The score, the log-likelihood and each member's terms, with effects made smooth while that pays."""
    sizes = np.empty(len(family), np.int64)
    for member in range(len(family)):
        sizes[member] = linear[family[member]]
    score, likelihood = _score(covariances, starts, family, sizes, charges, costs)
    while True:
        best = -1
        for member in range(len(family) - 1):
            plain, smooth = sizes[member], starts[family[member] + 1] - starts[family[member]]
            if smooth > plain:
                sizes[member] = smooth
                trial = _score(covariances, starts, family, sizes, charges, costs)
                sizes[member] = plain
                if trial[0] > score:
                    (score, likelihood), best = trial, member
        if best < 0:
            return score, likelihood, sizes
        sizes[best] = starts[family[best] + 1] - starts[family[best]]


@kernel
def neighbours(
    covariances: np.ndarray,
    starts: np.ndarray,
    linear: np.ndarray,
    family: np.ndarray,
    sizes: np.ndarray,
    charges: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """For each column added to the family or removed: the score, the log-likelihood at stake, and its terms.

    Adding terms to the regression gains as much as adding the response would gain in a regression of those
    terms. So one factorisation, of the parents and then the response, serves every column.
    """
    terms = np.empty(len(covariances), np.int64)
    count = _list_terms(family, sizes, starts, terms)
    given, rows = count - sizes[-1], np.empty((count, len(covariances)))
    for i in range(count):
        row = rows[i]
        for k in range(len(row)):
            row[k] = covariances[terms[i], k]
        for j in range(i):
            earlier, factor = rows[j], rows[j, terms[i]]
            for k in range(len(row)):
                row[k] -= factor * earlier[k]
        factor = 1 / np.sqrt(max(row[terms[i]], 1e-11))
        for k in range(len(row)):
            row[k] *= factor
    likelihood, charge, widest = _score(covariances, starts, family, sizes, charges, costs)[1], 0.0, 0
    for member in range(len(family) - 1):
        charge += charges[family[member]]
    for column in range(len(linear)):
        widest = max(widest, starts[column + 1] - starts[column])

    result, before, after = np.zeros((3, len(linear))), np.empty((widest, widest)), np.empty((widest, widest))
    for column in range(len(linear)):
        first, size = starts[column], starts[column + 1] - starts[column]
        for i in range(size):
            for j in range(i + 1):
                value = before[i, j] = covariances[first + i, first + j]
                for k in range(count):
                    value -= rows[k, first + i] * rows[k, first + j]
                    if k == given - 1:
                        before[i, j] = value
                after[i, j] = value
        _factor(before, size)
        _factor(after, size)
        result[0, column], ratio = -np.inf, 1.0
        for i in range(size):
            ratio *= before[i, i] / after[i, i]
            if i + 1 == linear[column] or i + 1 == size:
                gain = costs[0] * np.log(ratio)
                score = likelihood + gain - price(costs, sizes[-1], given + i + 1, charge + charges[column])
                if score > result[0, column]:
                    result[0, column], result[1, column], result[2, column] = score, gain, i + 1
    for member in range(len(family) - 1):
        column, size = family[member], sizes[member]
        sizes[member] = 0
        score, without = _score(covariances, starts, family, sizes, charges, costs)
        sizes[member] = size
        result[0, column], result[1, column], result[2, column] = score, likelihood - without, size
    return result
