"""Small models of the ai.onnx.ml operators. Run record.py after changing one.

As a script, this prints each case's model and feeds as JSON.
"""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnx import ModelProto, TensorProto, TypeProto, helper, numpy_helper

NAN, INF = float("nan"), float("inf")
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
PETS = ["cat", "dog", "émeu", "fish"]
random = np.random.RandomState(1)

Feed = np.ndarray | dict


@dataclass
class Case:
    name: str
    model: ModelProto
    feeds: dict[str, Feed]


def element_type(array: np.ndarray) -> int:
    is_text = array.dtype.kind in "OU"
    return TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(array.dtype)


def type_of(feed: Feed) -> TypeProto:
    if isinstance(feed, dict):
        key, value = (element_type(np.array(list(part))) for part in (feed, feed.values()))
        return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))
    return helper.make_tensor_type_proto(element_type(feed), [None, *feed.shape[1:]])


def case(op: str, title: str, *operands: Feed, opset: int = 3, **attributes: object) -> Case:
    """One node, with operands x0, x1 and so on, and results y0 and y1."""
    feeds = {f"x{i}": operand for i, operand in enumerate(operands)}
    outputs = ["y0", "y1"] if op.endswith("Classifier") else ["y0"]
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), outputs, domain="ai.onnx.ml", **attributes)],
        op,
        [helper.make_value_info(name, type_of(feed)) for name, feed in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Case(f"{op}, {title}", model, feeds)


def floats(*values: object) -> np.ndarray:
    return np.array(values, np.float32)


def draws(count: int, low: float = -1, high: float = 1) -> list[float]:
    return random.uniform(low, high, count).round(3).tolist()


def tensor(values: object, dtype: type) -> TensorProto:
    return numpy_helper.from_array(np.array(values, dtype))


ROWS = floats(*draws(15, -2, 2)).reshape(5, 3)
WHOLE = np.array([[1, -2, 0], [0, 0, 0], [7, 3, -1]])
HOLES = floats([1, NAN, 0], [NAN, -1, 2])
WORDS = np.array([["dog", "émeu"], ["", "cat"]], object)


def features() -> Iterator[Case]:
    for title, x in [("rows", ROWS), ("a vector", ROWS[0]), ("strings", WORDS)]:
        yield case("ArrayFeatureExtractor", title, x, np.array([[1], [0], [1]]))
    yield case("Binarizer", "floats", ROWS, threshold=0.5)
    yield case("FeatureVectorizer", "cut and filled", ROWS, ROWS * 2, inputdimensions=[2, 4])
    yield case("FeatureVectorizer", "vectors", WHOLE[0], WHOLE[2], inputdimensions=[3, 3])
    yield case("Imputer", "NaN", HOLES, imputed_value_floats=draws(3), replaced_value_float=NAN)
    yield case("Imputer", "one value for zeros", HOLES, imputed_value_floats=[9.0])
    yield case("Imputer", "int64", WHOLE, imputed_value_int64s=[4, 5, 6], replaced_value_int64=-2)
    for norm in ["MAX", "L1", "L2"]:
        yield case("Normalizer", norm, np.vstack([ROWS, -abs(ROWS[:1]), 0 * ROWS[:1]]), norm=norm)
    yield case("Normalizer", "a vector of int64", WHOLE[2], norm="L2")
    yield case("Scaler", "for each feature", ROWS, offset=draws(3), scale=draws(3))
    yield case("Scaler", "int64", WHOLE, offset=[0.5], scale=[3.0])
    yield case("Scaler", "float64", ROWS.astype(float) + 2**30, offset=[2.0**30], scale=[2.0])


def encoders() -> Iterator[Case]:
    table = {"cats_strings": [*PETS, "cat"], "cats_int64s": [7, 0, 3, 0, 1]}
    yield case("CategoryMapper", "from strings", WORDS, **table)
    yield case("CategoryMapper", "to strings", WHOLE, default_string="?", **table)
    yield case("LabelEncoder", "1, from strings", WORDS, opset=1, classes_strings=[*PETS, "cat"])
    yield case("LabelEncoder", "1, to strings", WHOLE, opset=1, classes_strings=PETS)
    yield case("LabelEncoder", "2, to floats", WORDS, keys_strings=PETS, values_floats=draws(4))
    numbers = {"keys_floats": [NAN, -0.0, 2.0], "values_int64s": [5, 2**60 + 1, 7]}
    yield case("LabelEncoder", "2, from floats", ROWS.round(), default_int64=-4, **numbers)
    yield case("LabelEncoder", "4, from floats", HOLES, opset=4, **numbers)
    repeated = {"keys_int64s": [0, 7, 3, 0], "values_strings": PETS}
    yield case("LabelEncoder", "2, a repeated key", WHOLE, **repeated)
    yield case("LabelEncoder", "4, a repeated key", WHOLE, opset=4, **repeated)
    tensors = {"keys_tensor": tensor([1, 2], float), "values_tensor": tensor([0.1, 0.2], float)}
    other = tensor([9], float)
    yield case(
        "LabelEncoder", "4, tensors", HOLES.astype(float), opset=4, default_tensor=other, **tensors
    )
    yield case("OneHotEncoder", "strings", WORDS, cats_strings=PETS)
    yield case("OneHotEncoder", "floats", ROWS, cats_int64s=[1, -1, 0, 1])
    yield case("OneHotEncoder", "all known", WHOLE[1], cats_int64s=[3, 0], zeros=0)


def maps() -> Iterator[Case]:
    sparse = {5: np.float32(2.5), 1: np.float32(-1.5), 3: np.float32(4)}
    yield case("CastMap", "dense", sparse)
    yield case("CastMap", "sparse", sparse, cast_to="TO_INT64", map_form="SPARSE", max_map=5)
    named = {"dog": np.float32(2), "yak": np.float32(3), "émeu": np.float32(-1)}
    yield case("DictVectorizer", "string keys", named, string_vocabulary=PETS)
    yield case("DictVectorizer", "int64 keys", sparse, int64_vocabulary=[3, 4, 5, 3])
    yield case("ZipMap", "strings", ROWS, classlabels_strings=PETS[:3])
    yield case("ZipMap", "a vector", ROWS[0], classlabels_int64s=[-1, 4, 2**60 + 1])


def linear() -> Iterator[Case]:
    small = abs(ROWS) / 8
    for transform in TRANSFORMS:
        # PROBIT needs scores between 0 and 1.
        x, low = (small, 0) if transform == "PROBIT" else (ROWS, -1)
        for count in [1, 3]:
            model = {
                "coefficients": draws(3 * count, low) + [0.0] * 3 * (count > 1),
                "intercepts": draws(count, low / 4, 0.25) + [0.0] * (count > 1),
                "post_transform": transform,
            }
            if transform == "PROBIT":
                model["intercepts"][-1] = 0.1
            columns = len(model["intercepts"])
            title = f"{columns} of {transform}"
            yield case("LinearRegressor", title, x, targets=columns, **model)
            if (columns, transform) != (1, "PROBIT"):
                labels = PETS[: max(columns, 2)]
                yield case("LinearClassifier", title, x, classlabels_strings=labels, **model)
    yield case("LinearRegressor", "a vector, no intercept", ROWS[0], coefficients=draws(3))
    model = {"coefficients": draws(6), "intercepts": draws(2), "classlabels_ints": [4, 9]}
    yield case("LinearClassifier", "int64", WHOLE, **model)


def machine(counts: list[int], kernel: str = "RBF", *, probabilities: bool = False) -> dict:
    classes, vectors = len(counts), sum(counts)
    pairs = classes * (classes - 1) // 2
    platt = {"prob_a": draws(pairs, -4, -1), "prob_b": draws(pairs)} if probabilities else {}
    return platt | {
        "kernel_type": kernel,
        "kernel_params": [0.4, 0.3, 3.0],
        "support_vectors": draws(3 * vectors, -2, 2),
        "vectors_per_class": counts,
        "coefficients": draws((classes - 1) * vectors),
        "rho": draws(pairs, -0.1, 0.1),
        "classlabels_ints": list(range(10, 10 + classes)),
    }


def svms() -> Iterator[Case]:
    for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]:
        yield case("SVMClassifier", kernel, ROWS, **machine([2, 1, 3, 2], kernel))
        model = machine([2, 2], kernel)
        del model["vectors_per_class"], model["classlabels_ints"]
        yield case("SVMRegressor", kernel, ROWS, n_supports=4, **model)
    yield case("SVMRegressor", "one class", ROWS, n_supports=4, one_class=1, **model)
    for counts in [[2, 3], [2, 1, 3, 2]]:
        title = f"{len(counts)} probabilities"
        yield case("SVMClassifier", title, ROWS, **machine(counts, probabilities=True))
        for transform in TRANSFORMS[:3]:
            title = f"{len(counts)} classes, {transform}"
            yield case("SVMClassifier", title, ROWS, post_transform=transform, **machine(counts))
    far = machine([2, 3]) | {"support_vectors": (ROWS.ravel() + 3000).tolist()}
    yield case("SVMClassifier", "far from the origin", ROWS[::-1] * 0.9 + 3000, **far)
    plain = {"kernel_params": [0.0, 0.0, 0.0], "rho": [0.2]}
    for classes, low in [(2, -1), (2, 0), (3, -1)]:
        model = {"coefficients": draws(3 * classes, low), "classlabels_strings": PETS[:classes]}
        yield case("SVMClassifier", f"no vectors, {classes} from {low}", ROWS, **plain, **model)
    model = {"coefficients": draws(3), "post_transform": "LOGISTIC"}
    yield case("SVMRegressor", "no vectors", ROWS, **plain, **model)


# Thresholds and features come from one small set, so that ties are common.
LEVELS = [-INF, -1.0, -0.0, 0.0, 0.5, 1.0, INF]
SAMPLES = random.choice([*LEVELS, NAN, 0.7], (11, 3)).astype(np.float32)


def grown(
    prefix: str, columns: list[int], count: int = 5, low: float = -1, deepest: int = 5
) -> dict:
    """Random trees, with every mode. Each leaf has a weight for each of `columns`."""
    nodes, weights = [], []

    def grow(tree: int, depth: int) -> int:
        node = {"treeids": tree, "nodeids": sum(n["treeids"] == tree for n in nodes) ^ tree % 2}
        node |= {"featureids": random.randint(3), "values": random.choice(LEVELS)}
        node |= {"missing_value_tracks_true": random.randint(2)}
        nodes.append(node)
        if random.rand() < depth / deepest or tree == 2:
            node |= {"modes": "LEAF", "truenodeids": 0, "falsenodeids": 0}
            own = {"treeids": tree, "nodeids": node["nodeids"]}
            scale = 1 if low < 0 else count
            weights.extend(own | {"ids": c, "weights": draws(1, low)[0] / scale} for c in columns)
        else:
            node["modes"] = f"BRANCH_{random.choice(MODES)}"
            node["truenodeids"] = grow(tree, depth + 1)
            node["falsenodeids"] = grow(tree, depth + 1)
        return node["nodeids"]

    for tree in range(count):
        grow(tree, 0)
    lists = [("nodes", nodes), (prefix, weights)]
    return {f"{kind}_{key}": [row[key] for row in rows] for kind, rows in lists for key in rows[0]}


def regressors() -> Iterator[Case]:
    op = "TreeEnsembleRegressor"
    yield case(op, "150 trees", SAMPLES, n_targets=1, **grown("target", [0], 150))
    yield case(op, "large trees", SAMPLES, n_targets=1, **grown("target", [0], 20, deepest=12))
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        model = grown("target", [0, 2]) | {"aggregate_function": aggregate}
        yield case(op, aggregate, SAMPLES, n_targets=3, base_values=draws(3), **model)
    for transform in TRANSFORMS[1:]:
        for targets in [1, 2]:
            model = grown("target", list(range(targets)), low=0) | {"post_transform": transform}
            yield case(op, f"{targets} of {transform}", SAMPLES, n_targets=targets, **model)
    model = grown("target", [0], 20, deepest=7)
    model["nodes_values_as_tensor"] = tensor(np.add(model.pop("nodes_values"), 1e-12), float)
    model["target_weights_as_tensor"] = tensor(model.pop("target_weights"), float)
    model["base_values_as_tensor"] = tensor([0.25], float)
    yield case(op, "float64", SAMPLES.astype(float), n_targets=1, **model)


def categories() -> Iterator[Case]:
    """As LightGBM writes a set: a branch for each member, and all pass to one leaf."""
    members = {
        "nodes_values": [1.0, -1.0, 1.0, 0.0, 0.0, 0.0],
        "nodes_featureids": [0, 0, 0, 1, 0, 0],
    }
    yield case(
        "TreeEnsembleRegressor",
        "a run of equalities",
        SAMPLES,
        n_targets=1,
        nodes_treeids=[0] * 6,
        nodes_nodeids=list(range(6)),
        nodes_modes=["BRANCH_EQ"] * 4 + ["LEAF"] * 2,
        nodes_truenodeids=[4, 4, 4, 4, 0, 0],
        nodes_falsenodeids=[1, 2, 3, 5, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[4, 5],
        target_ids=[0, 0],
        target_weights=[10.0, 20.0],
        **members,
    )


def classifiers() -> Iterator[Case]:
    op = "TreeEnsembleClassifier"
    three = {"classlabels_strings": PETS[:3]}
    yield case(op, "votes", SAMPLES, **three, **grown("class", [0, 1, 2], low=0))
    yield case(op, "a class without weights", SAMPLES, **three, **grown("class", [0, 2]))
    model = grown("class", [0, 2]) | {"post_transform": "SOFTMAX", "base_values": draws(3)}
    yield case(op, "base values", SAMPLES, **three, **model)
    yield case(op, "int64", WHOLE, **three, **grown("class", [0, 1, 2]))
    for columns in [[0], [1], [0, 1]]:
        for low in [-1, 0]:
            for bases in range(3):
                for transform in TRANSFORMS[:3] if columns == [0] else ["LOGISTIC"]:
                    model = grown("class", columns, 4, low) | {"post_transform": transform}
                    model |= {"base_values": draws(bases, -0.2, 0.2)} if bases else {}
                    title = f"weights for {columns} from {low}, {bases} base values, {transform}"
                    yield case(op, title, SAMPLES[:6], classlabels_int64s=[4, 9], **model)


def ensembles() -> Iterator[Case]:
    """Two full trees of seven branches that share leaves, with sets among their tests."""
    count, leaves = 14, 6
    for aggregate, transform, dtype in [(1, 0, "f4"), (0, 1, "f8"), (2, 2, "f4"), (3, 3, "f8")]:
        model = {
            "nodes_featureids": random.randint(3, size=count).tolist(),
            "nodes_modes": tensor([*range(7), *range(6, -1, -1)], np.uint8),
            "nodes_splits": tensor(random.choice(LEVELS, count), dtype),
            "nodes_missing_value_tracks_true": random.randint(2, size=count).tolist(),
            "membership_values": tensor([1, -1, 2, 1, NAN, 0, NAN], dtype),
            "leaf_targetids": random.randint(3, size=leaves).tolist(),
            "leaf_weights": tensor(draws(leaves), dtype),
            "tree_roots": [0, 7],
        }
        places = np.arange(count) % 7
        for step, side in [(1, "true"), (2, "false")]:
            children, ends = np.arange(count) + places + step, random.randint(leaves, size=count)
            model[f"nodes_{side}leafs"] = (places >= 3).astype(int).tolist()
            model[f"nodes_{side}nodeids"] = np.where(places >= 3, ends, children).tolist()
        settings = {"aggregate_function": aggregate, "post_transform": transform, "n_targets": 3}
        title = f"aggregate {aggregate}, transform {transform}"
        yield case("TreeEnsemble", title, SAMPLES.astype(dtype), opset=5, **settings, **model)


def not_finite() -> Iterator[Case]:
    """skl2onnx writes a NaN key for an OrdinalEncoder or a TargetEncoder that has seen one."""
    table = {"keys_floats": [NAN, -1.0, -INF, 2.0], "values_int64s": [5, 6, 7, 8]}
    yield case("LabelEncoder", "2, a NaN key", HOLES, opset=2, default_int64=-4, **table)
    yield case("Normalizer", "MAX with NaN", np.vstack([HOLES, floats(NAN, NAN, NAN)]), norm="MAX")
    far = floats([INF, 0, 1], [0, -INF, INF], [0, NAN, INF])
    yield case("SVMClassifier", "infinite features", far[:2], **machine([2, 1, 3]))
    model = machine([2, 2])
    del model["vectors_per_class"], model["classlabels_ints"]
    yield case("SVMRegressor", "infinite features", far, n_supports=4, **model)


def chains() -> Iterator[Case]:
    """The number of trees sets how many of them the kernel joins into a chain."""
    for count in [33, 50, 128, 129]:
        model = grown("target", [0], count, deepest=7)
        yield case("TreeEnsembleRegressor", f"{count} trees", SAMPLES, n_targets=1, **model)


FAMILIES = [features, encoders, maps, linear, svms, regressors, categories, classifiers, ensembles]
CASES = [each for family in [*FAMILIES, not_finite, chains] for each in family()]


def as_json(value: Feed | list[dict]) -> dict[str, object]:
    """Elements are joined by "|", since JSON has no NaN and no 64-bit integers."""
    if isinstance(value, list):
        return {"maps": [as_json(each) for each in value]}
    if isinstance(value, dict):
        return {
            "keys": as_json(np.array(list(value))),
            "values": as_json(np.array(list(value.values()))),
        }
    data = "|".join(map(str, value.flat))
    dtype = "string" if value.dtype.kind in "OU" else value.dtype.name
    return {"dtype": dtype, "shape": value.shape, "data": data}


if __name__ == "__main__":
    described = [
        {
            "name": each.name,
            "model": base64.b64encode(each.model.SerializeToString()).decode(),
            "feeds": {name: as_json(feed) for name, feed in each.feeds.items()},
        }
        for each in CASES
    ]
    print(json.dumps(described))
