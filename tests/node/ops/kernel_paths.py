"""Cases for each path through the CPU's general kernels, with the results that NumPy gives.

Usage: kernel_paths.py FOLDER. Writes all models and tensors to one file there, and JSON that says
where they lie. Sizes leave every loop a remainder, and some are large enough for threads to share.
"""

import itertools
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator

from onnx import ModelProto, helper, numpy_helper

F32 = np.float32
ULP = 2.0**-23
SPECIAL = F32([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-42, -1e-42, 3e38, -3e38, 0.5, -2, 3])

random = np.random.default_rng(1)
blob = bytearray()
groups: dict[str, list[dict]] = {}


def place(data: bytes) -> list[int]:
    blob.extend(data)
    return [len(blob) - len(data), len(blob)]


def stored(array: np.ndarray) -> dict:
    return {"dtype": array.dtype.name, "shape": array.shape, "bytes": place(array.tobytes())}


def model_of(op: str, operands: Sequence, fed: int, results: int, attributes: dict) -> ModelProto:
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    given = [(name, np.asarray(x)) for name, x in zip(names, operands, strict=True) if name]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given[:fed]
    ]
    outputs = [f"y{i}" for i in range(results)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in given[fed:]],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 26)])


def case(
    op: str,
    operands: Sequence,
    expected: np.ndarray | Sequence[np.ndarray] | None = None,
    fed: int = 1,
    rtol: float = 0,
    atol: float = 0,
    **attributes: object,
) -> None:
    """The first `fed` operands are inputs. Without `expected`, ONNX's reference runs."""
    feeds = {f"x{i}": x for i, x in enumerate(operands[:fed])}
    results = expected if isinstance(expected, list | tuple) else [expected]
    model = model_of(op, operands, fed, len(results), attributes)
    if expected is None:
        results = ReferenceEvaluator(model).run(None, feeds)
    shapes = [f"{x.dtype}{list(x.shape)}" for x in feeds.values()]
    constants = [np.ravel(x)[:8].tolist() for x in operands[fed:] if x is not None]
    groups.setdefault(op, []).append(
        {
            "title": f"{shapes} {constants} {attributes}",
            "model": place(model.SerializeToString()),
            "feeds": {name: stored(x) for name, x in feeds.items()},
            "expected": {f"y{i}": stored(np.asarray(y)) for i, y in enumerate(results)},
            "rtol": rtol,
            "atol": atol,
        }
    )


def numbers(shape: Sequence[int], dtype: type = F32, size: float = 100) -> np.ndarray:
    if dtype is np.bool_:
        return random.random(shape) < 0.5
    low = 0 if np.issubdtype(dtype, np.unsignedinteger) else -size
    return random.uniform(low, size, shape).astype(dtype)


def spoilt(x: np.ndarray) -> np.ndarray:
    """With a few infinities and NaNs."""
    x = x.copy()
    if x.size > 0 and np.issubdtype(x.dtype, np.floating):
        x.flat[random.integers(0, x.size, 6)] = [np.inf, -np.inf, np.nan] * 2
    return x


def ints(*values: int) -> np.ndarray:
    return np.int64(values)


def in_float64(function: Callable, *operands: np.ndarray) -> np.ndarray:
    return function(*(x.astype(np.float64) for x in operands)).astype(F32)


def elementwise() -> None:
    sweep = np.concatenate([numbers([2001], size=size) for size in (1e-3, 1, 3, 90, 1e7)])
    near_one = F32(1) - F32(2.0 ** -np.arange(1, 25))
    for x in (
        np.concatenate([SPECIAL, near_one, -near_one, 2 - near_one, sweep]),
        sweep[:3],
        sweep[:0],
    ):
        for op, function, ulps in [
            ("Atan", np.arctan, 3),
            ("Tan", np.tan, 5),
            ("Asin", np.arcsin, 4),
            ("Acos", np.arccos, 4),
            ("Sinh", np.sinh, 5),
            ("Cosh", np.cosh, 5),
            ("Asinh", np.arcsinh, 5),
            ("Acosh", np.arccosh, 5),
            ("Atanh", np.arctanh, 5),
        ]:
            case(op, [x], in_float64(function, x), rtol=ulps * ULP)
        case("IsNaN", [x], np.isnan(x))

    whole = F32(np.arange(-12, 13))
    for a, b in [
        (SPECIAL[:, None], SPECIAL),
        (whole[:, None], whole[6:-6]),
        (sweep[:3], sweep[3:6]),
    ]:
        case("Pow", [a, b], in_float64(np.power, a, b), fed=2)
        case("Mod", [a, b], in_float64(np.fmod, a, b), fed=2, fmod=1)
    bases = np.exp(numbers([70001], size=88))
    exponents = numbers([70001], size=110) / np.log(bases)
    expected = in_float64(np.power, bases, exponents)
    case("Pow", [bases, exponents], expected, fed=2, rtol=ULP, atol=2e-45)
    divisors = random.permutation(sweep)
    case("Mod", [sweep, divisors], np.fmod(sweep, divisors), fed=2, fmod=1)

    for dtype, count in itertools.product([np.uint8, np.int32, np.int64], [0, 3, 1043]):
        a, b = numbers([count], dtype, 255), numbers([count], dtype, 255)
        b[::3] = a[::3]
        for op, function in [
            ("Add", np.add),
            ("Sub", np.subtract),
            ("Mul", np.multiply),
            ("Min", np.minimum),
            ("Max", np.maximum),
            ("BitwiseXor", np.bitwise_xor),
            ("Equal", np.equal),
            ("Less", np.less),
            ("GreaterOrEqual", np.greater_equal),
        ]:
            case(op, [a, b], function(a, b), fed=2)
        case("BitwiseNot", [a], ~a)
        case("Where", [a < b, a, b], np.where(a < b, a, b), fed=3)
    case(
        "Div",
        [np.int32([7, -7, -(2**31)]), np.int32([-2, 2, -1])],
        np.int32([-3, -3, -(2**31)]),
        fed=2,
    )
    p, q = numbers([37, 1, 53], np.bool_), numbers([41, 53], np.bool_)
    for op, function in [("And", np.logical_and), ("Or", np.logical_or), ("Xor", np.logical_xor)]:
        case(op, [p, q], function(p, q), fed=2)
    case("Not", [q], ~q)

    for left, right in [
        ([301, 233, 3], [301, 233, 1]),
        ([131, 1, 2], [1, 271, 2]),
        ([5, 7, 3001], [5, 1, 1]),
        ([3, 1, 5, 1, 3], [1, 7, 1, 11, 3]),
        ([71, 67, 2], [71, 67, 1]),
    ]:
        for dtype in (F32, np.uint8, np.float64):
            a, b = numbers(left, dtype), numbers(right, dtype)
            case("Sub", [a, b], a - b, fed=2)


def casts() -> None:
    dtypes = [np.bool_, np.uint8, np.int8, np.int16, np.int32, np.int64, F32, np.float64]
    for source, target in itertools.permutations(dtypes, 2):
        x = numbers([1043], source, 127 if np.issubdtype(source, np.floating) else 70000)
        x = np.abs(x) if target is np.uint8 and np.issubdtype(source, np.floating) else x
        x[::5] = 0
        case("Cast", [x], x.astype(target), to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    special = np.tile(SPECIAL, 3)
    case("Cast", [special], special != 0, to=9)
    for code, dtype in [(6, np.int32), (7, np.int64)]:
        limits = np.iinfo(dtype)
        expected = np.where(np.abs(special) < 10, special, 0).astype(dtype)
        expected[special > 10], expected[special < -10] = limits.max, limits.min
        case("Cast", [special], expected, to=code)


def reductions() -> None:
    layouts = [([3, 1031], 1), ([37, 531], 0), ([40003, 3], 1), ([6, 15], 1), ([7, 5, 3], 1)]
    dtypes = [F32, np.float64, np.int32, np.int64, np.uint8, np.int8, np.uint64]
    for (shape, axis), dtype in itertools.product(layouts, dtypes):
        x = spoilt(numbers(shape, dtype))
        is_float = np.issubdtype(dtype, np.floating)
        wide = x.astype(np.float64) if is_float else x

        def reduce(
            op: str, y: np.ndarray, x: np.ndarray = x, axis: int = axis, **limits: float
        ) -> None:
            case(op, [x, ints(axis)], y.astype(x.dtype), keepdims=0, **limits)

        reduce("ReduceMax", x.max(axis))
        reduce("ReduceMin", x.min(axis))
        error = {F32: 2e-3, np.float64: 1e-10}.get(dtype, 0)
        reduce("ReduceSum", wide.sum(axis), atol=error)
        reduce("ReduceMean", wide.mean(axis), atol=error / 50)
        if is_float:
            near_one = 1 + x / 2000
            reduce("ReduceProd", near_one.astype(np.float64).prod(axis), near_one, rtol=ULP)
        if dtype in (F32, np.float64, np.int32):
            running(x, axis)
    flags = random.random([35, 37]) < 0.02
    for axis in (0, 1):
        case("ReduceMax", [flags, ints(axis)], flags.any(axis), keepdims=0)
        case("ReduceMin", [~flags, ints(axis)], (~flags).all(axis), keepdims=0)
    large = np.full([3, 35], 2**31 - 1, np.int32)
    case("ReduceMean", [large, ints(1)], large[:, 0], keepdims=0)
    case(
        "ReduceMax",
        [np.zeros([5, 0], np.int32), ints(1)],
        np.full(5, -(2**31), np.int32),
        keepdims=0,
    )
    running(numbers([2, 35, 2053]), 1)
    running(numbers([0, 3]), 1)


def running(x: np.ndarray, axis: int) -> None:
    wide = x.astype(np.float64) if x.dtype == F32 else x
    at = np.int64(axis)
    case("CumSum", [x, at], wide.cumsum(axis).astype(x.dtype), fed=2)
    backwards = np.flip(np.flip(wide, axis).cumsum(axis), axis)
    case("CumSum", [x, at], backwards.astype(x.dtype), reverse=1)
    if x.size > 0:
        shifted = np.roll(wide.cumprod(axis, dtype=wide.dtype), 1, axis)
        np.moveaxis(shifted, axis, 0)[0] = 1
        case("CumProd", [x, at], shifted.astype(x.dtype), exclusive=1)


def top_k(x: np.ndarray, k: int, axis: int) -> None:
    # Ranks order as the elements do, with NaN last.
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    for largest in (0, 1):
        order = np.argsort(-ranks if largest else ranks, axis, stable=True).take(range(k), axis)
        case(
            "TopK",
            [x, ints(k)],
            [np.take_along_axis(x, order, axis), order],
            axis=axis,
            largest=largest,
        )


def selections() -> None:
    layouts = [
        ([5, 4099], 1),
        ([20011, 3], 1),
        ([3, 21, 131], 1),
        ([67, 47], 1),
        ([9, 1], 0),
        ([7], 0),
    ]
    for (shape, axis), kind in itertools.product(layouts, ["distinct", "ties", "spoilt", "ints"]):
        x = numbers(shape, np.int32 if kind == "ints" else F32)
        x = {"ties": np.round(x / 60), "spoilt": spoilt(x)}.get(kind, x)
        length = shape[axis]
        for op, function in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
            case(op, [x], function(x, axis), axis=axis, keepdims=0)
            last = length - 1 - function(np.flip(x, axis), axis)
            case(op, [x], last, axis=axis, keepdims=0, select_last_index=1)
        if kind != "ints":
            marks = np.zeros_like(x)
            np.put_along_axis(marks, np.argmax(x, axis, keepdims=True), 1, axis)
            case("Hardmax", [x], marks, axis=axis)
        for k in sorted({min(k, length) for k in (1, 3, 9, 70, 4099)}):
            top_k(x, k, axis)
    rising = F32(np.arange(3001))
    mostly_nan = np.where(random.random(3001) < 0.9, F32(np.nan), rising)
    masked = np.where(rising % 1000 == 7, rising, F32(-np.inf))
    for row in (rising, -rising, mostly_nan, masked, -masked, np.full(3001, -np.inf, F32)):
        top_k(row, 5, 0)
        top_k(row, 40, 0)
        case("ArgMax", [row], np.argmax(row), keepdims=0)
    top_k(numbers([3, 999], np.float64), 40, 1)
    top_k(numbers([3, 999], np.int64, 2.0**62), 500, 1)
    for dtype in (np.uint8, np.int16, np.int64):
        top_k(numbers([3, 999], dtype, 256), 7, 1)
    top_k(np.full([1, 99], 2**63 - 1, np.int64), 3, 1)
    top_k(numbers([0, 9]), 2, 1)

    for x in (
        numbers([13, 1, 7, 11], np.bool_),
        spoilt(np.round(numbers([1043], size=1))),
        ints(),
        numbers([9, 8], np.int8, 2),
    ):
        case("NonZero", [x], np.int64(np.nonzero(x)))
    for x in (
        numbers([3001], np.int64, 300),
        np.round(numbers([1043])),
        numbers([21], np.uint8, 9),
        numbers([301, 2], np.int32, 4),
    ):
        values, firsts, inverse, counts = np.unique(x, True, True, True, axis=0)
        case("Unique", [x], [values, firsts, inverse.ravel(), counts], axis=0)
        order = np.argsort(firsts)
        as_met = [values[order], firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]
        case("Unique", [x], as_met, axis=0, sorted=0)

    for count, most in [(0, 5), (3, 5), (157, 200), (157, 6)]:
        boxes, scores = np.abs(numbers([2, count, 4])), numbers([2, 3, count], size=1)
        limits = [ints(most), F32([0.3]), F32([0.1])]
        expected = None if count > 0 else np.zeros([0, 3], np.int64)
        case("NonMaxSuppression", [boxes, scores, *limits], expected, fed=2, center_point_box=1)


def movement() -> None:
    for dtype, channels in itertools.product([np.uint8, np.int16, F32, np.int64], [2, 3, 4, 5]):
        pixels = numbers([2, 37, 83, channels], dtype)
        for perm in ([0, 3, 1, 2], [0, 2, 1, 3], [2, 1, 3, 0]):
            case("Transpose", [pixels], pixels.transpose(perm), perm=perm)
        planes = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
        case("Transpose", [planes], pixels, perm=[0, 2, 3, 1])
        small = numbers([1043, 3, channels], dtype)
        case("Transpose", [small], small.transpose(0, 2, 1), perm=[0, 2, 1])
        case("Tile", [small, ints(1, 1, 2)], np.tile(small, [1, 1, 2]))
        case("Expand", [small[..., :1], ints(channels)], small[..., :1].repeat(channels, 2))
        case("Concat", [small, small[..., :2]], np.dstack([small, small[..., :2]]), fed=2, axis=2)
        case("Split", [small, ints(1, channels - 1)], np.split(small, [1], 2), axis=2)
        case("Slice", [small, ints(-1), ints(-9), ints(2), ints(-1)], small[..., ::-1])
        case("Gather", [small, ints(-1, 0)], small[..., [-1, 0]], axis=2)
        rows = random.integers(-1043, 1043, 77)
        case("Gather", [small[:, 0], rows], small[rows, 0], fed=2)
    large = numbers([1, 311, 257, 3])
    case("Transpose", [large], large.transpose(0, 3, 1, 2), perm=[0, 3, 1, 2])
    case("Gather", [large, ints(2, 1, 0)], large[..., ::-1], axis=3)

    for shape, pads in [
        ([211, 157, 3], [0, 0, 0, 0, 0, 1]),
        ([3, 37, 5], [1, 2, 2, 0, 3, 1]),
        ([2, 9, 301], [0, 1, 7, 0, 0, 9]),
        ([5, 7, 3], [0, 4, 0, 1, 2, 0]),
    ]:
        for mode, dtype in itertools.product(
            ["constant", "reflect", "edge", "wrap"], [F32, np.uint8]
        ):
            x = numbers(shape, dtype)
            fill = {"constant_values": 7} if mode == "constant" else {}
            expected = np.pad(x, np.reshape(pads, [2, 3]).T, mode, **fill)
            case("Pad", [x, ints(*pads), dtype(7)], expected, mode=mode)
    x = numbers([6, 9, 5])
    case("Pad", [x, ints(-1, -2, 1, 1, -3, -2)], np.pad(x[1:, 2:-3, :-2], [(0, 1), (0, 0), (1, 0)]))

    for shape, k in itertools.product([[3, 131, 257], [7, 2], [0, 3]], [-200, -1, 0, 5]):
        for x in (spoilt(numbers(shape)), numbers(shape, np.bool_)):
            case("Trilu", [x, np.int64(k)], np.triu(x, k), fed=2)
            case("Trilu", [x, np.int64(k)], np.tril(x, k), upper=0)

    rows, columns = numbers([5, 301]), random.integers(0, 301, [5, 1043])
    columns[1, 700], columns[2, -1] = -301, -1
    case("GatherElements", [rows, columns], np.take_along_axis(rows, columns, 1), fed=2, axis=1)
    table, places = numbers([9, 37]), random.integers(0, 9, [4, 37])
    case("GatherElements", [table, places], np.take_along_axis(table, places, 0), fed=2)
    data = numbers([5, 7, 9])
    for axis, index_dtype in itertools.product(range(3), [np.int32, np.int64]):
        indices = random.integers(-data.shape[axis], data.shape[axis], [4, 6, 3]).astype(
            index_dtype
        )
        where = list(np.indices(indices.shape))
        where[axis] = indices
        case("GatherElements", [data, indices], data[tuple(where)], fed=2, axis=axis)
        updates, sums = numbers(indices.shape), data.copy()
        np.add.at(sums, tuple(where), updates)
        case("ScatterElements", [data, indices, updates], sums, fed=3, axis=axis, reduction="add")


def interpolate(x: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Linear, between the centres of pixels."""
    y = x.astype(np.float64)
    for axis, size in enumerate(sizes):
        length = x.shape[axis]
        places = (np.arange(size) + 0.5) * length / size - 0.5
        weights = np.stack([np.interp(places, np.arange(length), row) for row in np.eye(length)], 1)
        y = np.moveaxis(np.tensordot(weights, y, (1, axis)), 0, axis)
    return y


def sample_linearly(x: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """With zeros around one image."""
    padded = np.pad(x[0].astype(np.float64), [(0, 0), (1, 2), (1, 2)])
    lengths = np.array(x.shape[:1:-1])
    places = np.clip(((grid[0].astype(np.float64) + 1) * lengths - 1) / 2, -1, lengths) + 1
    (columns, rows), (across, down) = np.moveaxis(np.divmod(places, 1), -1, 1)
    y = 0
    for i, j in itertools.product([0, 1], [0, 1]):
        weight = (down if i else 1 - down) * (across if j else 1 - across)
        taps = padded[:, rows.astype(int) + i, columns.astype(int) + j]
        y = y + np.where(weight == 0, 0, weight * taps)
    return y[None].astype(F32)


def images() -> None:
    for shape, sizes in [
        ([1, 211, 307, 3], [1, 67, 101, 3]),
        ([1, 23, 31, 3], [1, 57, 62, 3]),
        ([2, 9, 11, 2], [2, 13, 5, 2]),
        ([1, 9, 11, 4], [1, 9, 33, 4]),
        ([1, 9, 5, 1], [1, 4, 3, 1]),
        ([1, 3, 37, 41], [1, 3, 74, 82]),
        ([1, 2, 37, 41], [1, 2, 11, 123]),
    ]:
        for dtype in (F32, np.uint8):
            x = numbers(shape, dtype, 256)
            operands = [x, None, None, ints(*sizes)]
            exact = interpolate(x, sizes)
            # Bytes are the nearest whole numbers, but a half may go either way.
            expected, limit = (exact, 0.501) if dtype is np.uint8 else (exact.astype(F32), 1e-4)
            case("Resize", operands, expected, mode="linear", atol=limit)
            picks = np.ix_(*(np.arange(n) * m // n for m, n in zip(shape, sizes, strict=True)))
            floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            case("Resize", operands, x[picks], mode="nearest", **floor)
    edges = np.uint8(numbers([1, 5, 7, 3], np.bool_)) * 255
    operands = [edges.astype(F32), None, None, ints(1, 8, 9, 3)]
    model = model_of("Resize", operands, 1, 1, {"mode": "cubic"})
    overshooting = ReferenceEvaluator(model).run(None, {"x0": operands[0]})[0]
    case(
        "Resize",
        [edges, *operands[1:]],
        np.float64(overshooting).clip(0, 255),
        mode="cubic",
        atol=0.501,
    )
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    for region in ([-0.3, 0.1, 0.9, 1.4], [1.5, 0, 2, 1]):
        case("Resize", [numbers([5, 7]), F32(region), None, ints(6, 8)], mode="nearest", **crop)

    x, grid = spoilt(numbers([1, 3, 37, 41])), numbers([1, 131, 67, 2], size=1.2)
    grid[0, 0, :3] = [[np.inf, 0], [0, -np.inf], [1e30, 1e30]]
    expected = sample_linearly(x, grid)
    grid[0, 1, 1], expected[0, :, 1, 1] = np.nan, np.nan
    case("GridSample", [x, grid], expected, fed=2, atol=1e-4)
    for mode, padding, corners in itertools.product(
        ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        # Past the edge, the reference moves a cubic sample itself, where PyTorch moves its taps.
        reach = 0.7 if mode == "cubic" and padding != "zeros" else 2.5
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        for dtype, shape, points in [
            (F32, [2, 2, 4, 5], [2, 3, 3, 2]),
            (np.float64, [1, 1, 4, 5], [1, 1, 5, 2]),
        ]:
            operands = [numbers(shape, dtype, 1), numbers(points, dtype, reach)]
            case("GridSample", operands, fed=2, atol=1e-5, **attributes)
    case(
        "GridSample",
        [numbers([1, 2, 3, 4, 5], size=1), numbers([1, 2, 1, 3, 3], size=1.2)],
        fed=2,
        atol=1e-5,
    )


def products() -> None:
    for dtype in (np.float64, np.int32, np.int64):
        for left, right in [
            ([67, 53], [53, 45]),
            ([2, 1, 3, 5], [3, 5, 7]),
            ([5, 0], [0, 9]),
            ([9], [9, 1]),
        ]:
            size = 1 if dtype is np.float64 else np.iinfo(dtype).max / 2
            a, b = spoilt(numbers(left, dtype, size)), numbers(right, dtype, size)
            case("MatMul", [a, b], a @ b, fed=2, atol=1e-12 if dtype is np.float64 else 0)
    # Products of 64-bit integers are quicker if all sums fit 32 bits, as those of the first two do.
    for extreme in (-100, 2**31 // 900, 2**31 // 900 + 1, -(2**31), -(2**63)):
        a, b = numbers([7, 9], np.int64), numbers([9, 11], np.int64)
        a[3], b[:, 2] = -100, extreme
        case("MatMul", [a, b], a @ b, fed=2)
        case("MatMul", [b.T, a.T], b.T @ a.T, fed=2)
        case("MatMul", [a.view(np.uint64), b.view(np.uint64)], (a @ b).view(np.uint64), fed=2)
    for left, right in [
        ([4099, 4, 4], [4099, 4, 4]),
        ([1043, 3, 3], [1043, 3, 1]),
        ([20011, 3], [3, 3]),
        ([5, 1, 3, 2], [7, 2, 2]),
        ([3, 1500, 16], [3, 16, 3]),
        ([2, 5], [3, 11, 5, 1]),
        ([7], [7]),
    ]:
        a, b = spoilt(numbers(left, size=1)), numbers(right, size=1)
        for fed in (1, 2):
            case("MatMul", [a, b], in_float64(np.matmul, a, b), fed=fed, atol=2e-6)
    a, b = numbers([5, 1043], size=1), numbers([3, 5], size=1)
    for c in (numbers([3], size=1), numbers([1043, 3], size=1)):
        case(
            "Gemm",
            [a, b, c],
            in_float64(np.matmul, a.T, b.T) + c,
            fed=3,
            atol=2e-6,
            transA=1,
            transB=1,
        )


with np.errstate(all="ignore"):
    for family in (elementwise, casts, reductions, selections, movement, images, products):
        family()
Path(sys.argv[1], "bytes").write_bytes(blob)
Path(sys.argv[1], "cases.json").write_text(json.dumps(groups))
