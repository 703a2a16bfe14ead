"""A weighted least-squares polynomial from its moment sums."""

from streamkern.core.jit import inlined
from streamkern.core.packs import LANES, Pack, fma, load, store, zeros
from streamkern.core.structs import Run, Struct, struct

CONDITION_LIMIT = 1e5


@struct
class Polynomial(Struct):
    """Monomials φ in the offset from the query, lowest degree first: 1, u₁, …, u₁², u₁u₂, ….

    With r the target less a reference level, the sums are Σ K v vᵀ for v = (r, φ₀, φ₁, …), as a lower
    triangle row by row.
    """

    terms: int
    parent: Run[int]  # a monomial is an earlier one times a feature's offset
    factor: Run[int]
    ends_degree: Run[int]  # whether a monomial is the last of its degree
    values: Run[float]  # v for a pack of points
    lanes: Run[float]  # the sums, a pack each
    sums: Run[float]
    orthogonal: Run[float]  # terms × terms: the monomials made orthogonal under the weights
    inverse_norms: Run[float]
    coefficients: Run[float]  # of the orthogonal polynomials


@inlined
def pair(row: int, column: int) -> int:
    """Where Σ K v[row] v[column] is among the sums, for column ≤ row."""
    return ((row * (row + 1)) >> 1) + column


@inlined
def expand(polynomial: Polynomial, features: int, terms: int) -> None:
    """Fill in the higher monomials of `values`, given the offsets."""
    values = polynomial.values
    for term in range(1 + features, terms):
        earlier = load(values, (1 + polynomial.parent[term]) * LANES)
        store(values, (1 + term) * LANES, earlier * load(values, (2 + polynomial.factor[term]) * LANES))


@inlined
def accumulate(polynomial: Polynomial, terms: int, weight: Pack, lanes: Run[float], start: int) -> None:
    """Add weight · v vᵀ to the sums that lie in `lanes` from `start` on."""
    values = polynomial.values
    for row in range(terms + 1):
        weighted = weight * load(values, row * LANES)
        for column in range(row + 1):
            store(lanes, start, fma(weighted, load(values, column * LANES), load(lanes, start)))
            start += LANES


@inlined
def clear_lanes(polynomial: Polynomial, count: int) -> None:
    lanes = polynomial.lanes
    for index in range(count):
        store(lanes, index * LANES, zeros())


@inlined
def _orthogonalise(polynomial: Polynomial, term: int) -> tuple[float, float, float]:
    """One step of Gram-Schmidt. Returns the new polynomial's squared norm, the same with no
    cancellation between its monomials, and its product with the target."""
    sums, rows, width = polynomial.sums, polynomial.orthogonal, polynomial.terms
    row, moments = term * width, pair(term + 1, 1)
    rows[row + term] = 1.0
    for earlier in range(term):
        overlap = 0.0
        for k in range(earlier + 1):
            overlap += rows[earlier * width + k] * sums[moments + k]
        overlap *= polynomial.inverse_norms[earlier]
        rows[row + earlier] = -overlap
        for k in range(earlier):
            rows[row + k] -= overlap * rows[earlier * width + k]
    norm, gross, product = 0.0, 0.0, 0.0
    for k in range(term + 1):
        norm += rows[row + k] * sums[moments + k]
        gross += rows[row + k] * rows[row + k] * sums[pair(k + 1, k + 1)]
        product += rows[row + k] * sums[pair(k + 1, 0)]
    return norm, gross, product


@inlined
def solve(polynomial: Polynomial, terms: int, spare: int) -> tuple[float, float, float, float, int]:
    """Fit the highest degree within `terms` monomials that is well conditioned.

    The condition of a degree is the trace of the inverse of its moment matrix scaled to a unit diagonal.
    Monomials up to `spare` count for the slope alone.

    Returns the value and the first slope at the query, the residual sum of squares, the leverage
    (M⁻¹)₀₀, and the number of monomials used.
    """
    rows, width = polynomial.orthogonal, polynomial.terms
    value, slope, unexplained, leverage, condition = 0.0, 0.0, polynomial.sums[0], 0.0, 0.0
    fit = value, slope, unexplained, leverage, 0
    for term in range(max(terms, spare)):
        norm, gross, product = _orthogonalise(polynomial, term)
        inverse = 1.0 / norm
        condition += gross * inverse
        if not (norm > 1e-290 and condition < CONDITION_LIMIT):
            break
        polynomial.inverse_norms[term] = inverse
        coefficient = polynomial.coefficients[term] = product * inverse
        value += coefficient * rows[term * width]
        slope += coefficient * rows[term * width + 1] if term else 0.0
        unexplained -= coefficient * product
        leverage += rows[term * width] * rows[term * width] * inverse
        if term >= terms:
            fit = fit[0], slope, fit[2], fit[3], fit[4]
        elif polynomial.ends_degree[term]:
            fit = value, slope, max(unexplained, 0.0), leverage, term + 1
    return fit
