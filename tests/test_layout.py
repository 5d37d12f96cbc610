"""What CONTRIBUTING promises of the source's shape, beyond the import contract."""

import ast
from collections import Counter
from inspect import isclass
from pathlib import Path
from typing import get_args

import pytest

import rulelang
from rulelang.program import nodes
from rulelang.program.fold import Fold

PACKAGE = Path(rulelang.__file__).parent
FILES = list(PACKAGE.rglob("*.py"))


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_few_modules_lie_at_the_top():
    assert len(list(PACKAGE.glob("*.py"))) <= 8


def test_no_two_files_or_public_classes_share_a_name():
    assert repeated(file.name for file in FILES) == ["__init__.py"]
    statements = (each for file in FILES for each in ast.parse(file.read_text("utf-8")).body)
    classes = (each.name for each in statements if isinstance(each, ast.ClassDef))
    assert not repeated(name for name in classes if not name.startswith("_"))


def test_every_kind_of_node_is_one_that_type_checking_knows():
    defined = {
        each for each in vars(nodes).values() if isclass(each) and issubclass(each, nodes.Node)
    }
    assert defined - {nodes.Node, nodes.Leaf, nodes.Operation} == set(get_args(nodes.Kind))


@pytest.mark.parametrize("lacking", ["select", "lookup"])
def test_a_back_end_that_lacks_a_kind_of_node_cannot_be_made(lacking):
    methods = dict.fromkeys(Fold.__abstractmethods__ - {lacking}, lambda *_: 0)
    with pytest.raises(TypeError, match=lacking):
        type("BackEnd", (Fold,), methods)()
