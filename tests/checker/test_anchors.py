"""A listed fault keeps its place, and takes up the new names, whatever is renamed, moved or reformatted."""

import ast
import builtins
import re
import shutil
import subprocess
import sys

import pytest

from checker.conftest import Onceward
from onceward.tooling.mutants.canonical import Source
from onceward.tooling.mutants.catalogue import PACKAGE, CannotPlantError, Edit, Mutant, every_fault

FAULTS = every_fault()
SUFFIX = "_renamed"
NAMING_FIELDS = ("id", "attr", "arg", "name", "asname", "module", "rest", "names", "kwd_attrs")
REACHING = re.compile(r"reached_\w+_py\.")


@pytest.mark.parametrize("fault", FAULTS, ids=lambda it: it.title)
def test_a_listed_fault_applies_and_compiles(fault):
    for file, text in fault.sources().items():
        compile(text, file, "exec")
        assert ast.dump(ast.parse(text)) != ast.dump(ast.parse((PACKAGE / file).read_text()))


def test_no_listed_fault_uses_a_variable_that_is_not_there(tmp_path):
    """It would fail wherever it was run, and show nothing of the check."""
    for fault in FAULTS:
        for at, text in enumerate(fault.sources().values()):
            (tmp_path / f"{fault.title.replace('/', ' ')} {at}.py").write_text(text)
    done = ruff("check", "--select=F821", tmp_path)
    assert done.returncode == 0, done.stdout


def ruff(command, *arguments):
    line = [sys.executable, "-m", "ruff", command, "--isolated", "--no-cache", *arguments]
    return subprocess.run(line, capture_output=True, text=True)


def test_every_listed_fault_has_been_anchored():
    assert [it.title for it in FAULTS if not it.anchors] == [], "run `onceward mutants --anchor`"


def renamed(name):
    return ".".join(it if it == "onceward" or it.startswith("__") else it + SUFFIX for it in name.split("."))


def renamed_file(file):
    return "/".join(map(renamed, file.removesuffix(".py").split("/"))) + ".py"


def with_every_name_changed(source):
    """And with no comment or docstring."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
            node.value.value = "Reworded."
        for field in NAMING_FIELDS:
            if isinstance(value := getattr(node, field, None), str) and value not in vars(builtins):
                setattr(node, field, renamed(value))
            elif isinstance(value, list):
                setattr(node, field, [renamed(it) if isinstance(it, str) else it for it in value])
    return ast.unparse(tree)


def names_in(source):
    nodes = list(ast.walk(ast.parse(source)))
    return {getattr(it, field, None) for it in nodes for field in ("id", "attr", "arg")} - {None}


def bound_in(source):
    nodes = list(ast.walk(ast.parse(source)))
    targets = [it for it in nodes if isinstance(getattr(it, "ctx", None), ast.Store)]
    stored = {getattr(it, field, None) for it in targets for field in ("id", "attr")}
    return stored | {it.name for it in nodes if isinstance(it, ast.alias)} | set(vars(builtins))


def gist(source):
    """What it does, apart from imports, docstrings, the suffix and how a name is reached."""
    lines = Source(PACKAGE, REACHING.sub("", source).replace(SUFFIX, "")).lines
    return [re.sub(r"\w+\$", "", str(it)) for it in lines if not it.text.startswith(("from ", "import "))]


def test_every_listed_fault_outlives_renaming_everything_and_reformatting(tmp_path):
    files = [path.relative_to(PACKAGE).as_posix() for it in PACKAGE.iterdir() for path in it.rglob("*.py")]
    for file in files:
        (path := tmp_path / renamed_file(file)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(with_every_name_changed((PACKAGE / file).read_text()))
    assert ruff("format", "--line-length=50", "--config=indent-width=2", tmp_path).returncode == 0
    words = set(re.findall(r"\w+", " ".join(it.read_text() for it in tmp_path.rglob("*.py"))))
    known = {it.removesuffix(SUFFIX) for it in words if it.endswith(SUFFIX)}

    for fault in FAULTS:
        before, after = fault.sources(), fault.anchored().sources(tmp_path)
        assert set(after) == set(map(renamed_file, before)), fault.title
        for file, text in before.items():
            planted = after[renamed_file(file)]
            compile(planted, file, "exec")
            assert gist(planted) == gist(text), fault.title
            # An old name is left only where the fault brings it along.
            assert names_in(planted) & known <= bound_in(planted), fault.title


SHOP = """
from onceward import prices


def pay(order, cents):
    is_known = order in prices.LIST
    if order.total != cents:
        return None
    return prices.receipt(order, is_known)


def refund(order, cents):
    log(order, prices.LIMIT)
    if order.paid != cents:
        raise ValueError("it was never paid")
"""
PRICES = """
LIST = ("tea", "rice")
LIMIT = 70 * 100


def receipt(order, is_known):
    return order, is_known
"""


class Shop:
    def __init__(self, folder):
        self.folder = folder
        new = "if order.total != cents and not is_known and cents < prices.LIMIT:"
        fault = Mutant("", (Edit("shop.py", "if order.total != cents:", new),))
        self.fault = fault.anchored(self.package("before", shop=SHOP, prices=PRICES))

    def package(self, name, **files):
        (self.folder / name).mkdir()
        for file, text in files.items():
            (self.folder / name / f"{file}.py").write_text(text)
        return self.folder / name

    def planted(self, **files):
        return self.fault.sources(self.package("after", **{"prices": PRICES, **files}))


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_a_name_that_only_the_replacement_uses_is_followed(shop):
    planted = shop.planted(shop=SHOP.replace("is_known", "is_listed").replace("LIMIT", "MOST"))
    assert "!= cents and (not is_listed) and (cents < prices.MOST):" in planted["shop.py"]


def test_a_function_is_followed_to_another_file_and_reaches_back_for_what_it_needs(shop):
    pay, _, refund = SHOP.partition("def refund")
    pay = pay.replace("import prices", "import LIST, receipt").replace("prices.", "")
    planted = shop.planted(shop=f"from onceward import prices\ndef refund{refund}", till=pay)
    assert list(planted) == ["till.py"]
    assert "def pay(order, cents):\n    import onceward.shop as reached_shop_py\n" in planted["till.py"]
    assert "cents < reached_shop_py.prices.LIMIT" in planted["till.py"]


@pytest.mark.parametrize(
    "changed",
    [
        SHOP.replace("    if order.total != cents:\n        return None\n", ""),
        SHOP.replace("order.total != cents", "order.total > cents"),
        SHOP.replace("order", "bill") + SHOP.replace("order", "sale"),
    ],
    ids=["it is gone, and a look-alike is left", "it does something else", "two places fit"],
)
def test_a_fault_with_no_single_place_is_not_planted(shop, changed):
    with pytest.raises(CannotPlantError):
        shop.planted(shop=changed)


def test_the_check_catches_a_fault_in_renamed_code_by_its_rule(tmp_path):
    fault = next(it for it in FAULTS if it.number == 3)
    copy = shutil.copytree(PACKAGE, tmp_path / "copy/onceward")
    (edit,) = fault.edit
    name = max(set(re.findall(r"\w+", edit.new)) - set(re.findall(r"\w+", edit.old)), key=len)
    for path in copy.rglob("*.py"):
        if name in (text := path.read_text()):
            path.write_text(re.sub(rf"\b{name}\b", name + SUFFIX, text))
    assert name + SUFFIX in (copy / edit.file).read_text()
    ran = Onceward(tmp_path, copy.parent)("mutants", "3", "--jobs=1", "--json")
    assert ran.status == 0 and fault.rule in ran.json["faults"][0]["rules"], ran.out
