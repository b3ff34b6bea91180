"""Concepts against plain Python definitions, and their text, SymPy and file forms."""

import json
import pickle
import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import robustsat as rs
from robustsat.concepts import Builder, concept_from_document

CUBE = list(product([0, 1], repeat=4))
FIXTURES = Path(__file__).parent / "fixtures"
EXAMPLES = {
    "dictator": (rs.Dictator(2, n=4), lambda a, b, c, d: c),
    "conjunction": (rs.Conjunction("x0 & ~x2", n=4), lambda a, b, c, d: a and not c),
    "parity": (rs.Parity([0, 2, 3], bias=1, n=4), lambda a, b, c, d: (1 + a + c + d) % 2),
    "list": (
        rs.DecisionList([("x0 & ~x2", 1), ([2], 0), ("x3", 0)], default=1, n=4),
        lambda a, b, c, d: 1 if a and not c else 0 if b or d else 1,
    ),
    "tree": (
        rs.DecisionTree((0, (1, 0, 1), (2, 1, 0)), n=4),
        lambda a, b, c, d: 1 - c if a else b,
    ),
    "text": (
        rs.Formula("(x0 ^ x1) & ~x2 | ITE(x3, x0, False)", n=4),
        lambda a, b, c, d: (a != b and not c) or (d and a),
    ),
    "gates": (
        rs.Formula(rs.Formula("AtLeast(2, x0, ~x1, x2 ^ x3, x3)", n=4).circuit, n=4),
        lambda a, b, c, d: a + 1 - b + (c ^ d) + d >= 2,
    ),
}


def table(function):
    return [int(bool(function(*point))) for point in CUBE]


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_form_of_a_concept_is_the_same_function(name, tmp_path):
    concept, function = EXAMPLES[name]
    concept.save(tmp_path / "concept.json")
    copies = [
        rs.load(tmp_path / "concept.json"),
        rs.load(FIXTURES / f"{name}-v1.json"),
        pickle.loads(pickle.dumps(concept)),
    ]
    assert copies == [concept] * 3 and {hash(copy) for copy in copies} == {hash(concept)}
    for form in (
        *copies,
        rs.Formula(concept.to_sympy(), n=4),
        eval(repr(concept), vars(rs.concepts)),
    ):
        assert form.predict(CUBE).tolist() == table(function)
    assert concept.predict([]).shape == (0,)


def test_degenerate_concepts_are_constant():
    ones = [rs.Conjunction([], 4), rs.Parity([], 1, n=4), rs.DecisionList([], 1, n=4)]
    zeros = [rs.Conjunction("x0 & ~x0", 4), rs.DecisionTree(0, 4), rs.Formula(False, 4)]
    assert all(concept.predict(CUBE).all() for concept in ones)
    assert not any(concept.predict(CUBE).any() for concept in zeros)


def test_concepts_print_readably_and_never_change():
    tree = EXAMPLES["tree"][0]
    assert str(tree).splitlines()[:3] == ["x0 = 0:", "  x1 = 0: 0", "  x1 = 1: 1"]
    shared = rs.Formula("(x0 ^ x1) & x2 | (x0 ^ x1) & ~x3", n=4).circuit
    assert str(rs.Formula(shared, n=4)) == "(g0 & x2) | (g0 & ~x3) where g0 = x0 ^ x1"
    with pytest.raises(AttributeError):
        tree.n = 5


texts = st.recursive(
    st.sampled_from(["x0", "x1", "x2", "x3", "True", "False"]),
    lambda inner: (
        st.builds("~{}".format, inner)
        | st.builds("({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from("&^|"), inner)
        | st.builds("ITE({}, {},{})".format, inner, inner, inner)
        | st.builds("Majority({}, {}, {})".format, inner, inner, inner)
    ),
)


@given(texts)
def test_precedence_is_pythons(text):
    functions = {
        "ITE": lambda c, t, e: t if c & 1 else e,
        "Majority": lambda a, b, c: a & b | c & (a | b),
    }
    source = text.replace("True", "1").replace("False", "0")
    expected = table(lambda *x: eval(source, functions | {f"x{i}": x[i] for i in range(4)}) & 1)
    assert rs.Formula(text, n=4).predict(CUBE).tolist() == expected


@pytest.mark.parametrize("name", ["And", "Or", "Xor", "Nand", "Nor", "Implies", "Equivalent"])
def test_functions_mean_what_they_do_in_sympy(name):
    symbols = sympy.symbols("x:4")
    given = symbols[: 2 if name == "Implies" else 3]
    expression = getattr(sympy, name)(*given)
    expected = table(lambda *x: expression.subs(dict(zip(symbols, map(bool, x), strict=True))))
    for formula in (expression, f"{name}{given}", str(expression)):
        assert rs.Formula(formula, n=4).predict(CUBE).tolist() == expected


def test_a_builder_substitutes_majorities():
    builder = Builder(6)
    votes = [builder.majority([1, 2, 3]), builder.majority([4, 5, 6])]
    output = builder.include(rs.Conjunction("x0 & ~x1", n=2).circuit, votes)
    X = np.array(list(product([0, 1], repeat=6)))
    expected = (X[:, :3].sum(axis=1) > 1) & (X[:, 3:].sum(axis=1) < 2)
    assert (rs.Formula(builder.finish(output), n=6).predict(X) == expected).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rs.Formula("x0 & x4", 4), "character 6.*'x4'.*x0 to x3"),
        (lambda: rs.Formula("x0 &", 4), "expected an operand"),
        (lambda: rs.Formula("(x0", 4), "expected '\\)'"),
        (lambda: rs.Formula("x0 and x1", 4), "'and'; expected '&'"),
        (lambda: rs.Formula("ITE(x0, x1)", 4), "2 arguments for ITE; expected 3"),
        (lambda: rs.Formula("print(x0)", 4), "expected one of Not"),
        (lambda: rs.Formula(sympy.Symbol("x0") + 1, 4), "Boolean SymPy"),
        (lambda: rs.Formula(sympy.Symbol("y"), 4), "'y'"),
        (lambda: rs.Dictator(4, 4), "4; expected a position from 0 to 3"),
        (lambda: rs.Dictator(0, 0), "n=0"),
        (lambda: rs.Conjunction([0], 4), "literal 0"),
        (lambda: rs.Conjunction("x0 | x1", 4), "expected a variable"),
        (lambda: rs.Parity([1, 1], n=4), "at most once"),
        (lambda: rs.DecisionList([("x0", 2)], n=4), "2 as a rule's label"),
        (lambda: rs.DecisionList(["x0"], n=4), "expected \\(term, label\\)"),
        (lambda: rs.DecisionTree((0, 1), 4), "expected \\(variable, if 0, if 1\\)"),
        (lambda: rs.Dictator(0, 2).predict([[0, 2]]), "expected 0 or 1"),
        (lambda: rs.Dictator(0, 10**7), "limit"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(rs.InputError, match=message):
        make()


def test_garbled_formulas_and_files_raise_only_input_errors():
    rng = random.Random(0)
    words = [*"()~&^|, 01", "x0", "x9", "ITE(", "AtLeast(2,", "AtLeast(", "Not(", "é", "\n"]
    junk = [None, -1, 0, 2, 99, 1.5, True, "", "x0", "xor", [], [[]], {}, [0, 1, 2]]

    def garbled(data):
        if not isinstance(data, list | dict) or not data or rng.random() < 0.15:
            return rng.choice(junk)
        copy = data.copy()
        key = rng.choice(list(data) if isinstance(data, dict) else range(len(data)))
        copy[key] = garbled(data[key])
        return copy

    documents = [json.loads(path.read_text()) for path in sorted(FIXTURES.iterdir())]
    refused = 0
    for _ in range(1500):
        for read in (
            lambda: rs.Formula("".join(rng.choices(words, k=rng.randint(0, 8))), 4),
            lambda: concept_from_document(garbled(rng.choice(documents))),
        ):
            try:
                concept = read()
            except rs.InputError:
                refused += 1
            else:
                assert str(concept) and concept.predict([[0] * concept.n])[0] in (0, 1)
    assert 2000 < refused < 3000


def test_depth_needs_no_recursion(tmp_path):
    root = 1
    for variable in range(5000):
        root = (variable, 0, root)
    rs.DecisionTree(root, n=5000).save(tmp_path / "deep.json")
    tree = pickle.loads(pickle.dumps(rs.load(tmp_path / "deep.json")))
    assert repr(tree).count("(") == 5001 and len(str(tree)) < 10**6
    assert rs.certify(tree, np.ones(5000), rs.Hamming(1)).verdict == "vulnerable"
    assert rs.certify(tree, np.zeros(5000), rs.Hamming(2)).verdict == "robust"
    nested = rs.Formula("~(x0 & " * 20_001 + "x1" + ")" * 20_001, n=2)
    assert nested.predict([[0, 1], [1, 1], [1, 0]]).tolist() == [1, 0, 1]
