import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlwgpu.hierarchy import LabelTree, read_tree
from mlwgpu.hierarchy.tree import MAX_DEPTH, MAX_LABELS

LUNG = {"SC": ["SC"], "NS": ["NS"], "AD": ["NS", "AD"], "SQ": ["NS", "SQ"]}


def paths(tree):
    return {name: [tree.names[above] for above in tree.path(node)[1:]] for node, name in enumerate(tree.names) if node}


def chain(depth):
    nested = []
    for level in range(depth):
        nested = {f"level {level}": nested}
    return nested


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tree.json", '{"NS": ["AD", "SQ"], "SC": []}'),
        ("tree.JSON", '\ufeff["SC", {"NS": {"AD": null, "SQ": {}}}]'),
        ("tree.json", '{"NS": "AD", "SC": [], "NS": ["SQ"]}'),
        ("tree.csv", "parent,child\nNS,AD\nNS,SQ\n,SC\n"),
        ("tree.csv", "My tree\n\nChild;Parent\r\nAD;NS\r\n;\r\n SQ ;ns\r\nSC;\r\nNS;\r\n"),
        ("tree.tsv", "parent\tchild\nSC\t\nNS\tAD\nNS\tSQ\nNS\tSQ\n"),
    ],
)
def test_every_way_of_writing_the_tree_reads_alike(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert paths(read_tree(tmp_path / name)) == LUNG


def test_in_python_names_that_differ_in_case_are_two_labels():
    tree = LabelTree.of({"vowels": ["a", "A"]})
    assert tree.find(["A", "a"]).tolist() == [3, 2]


def test_a_group_may_be_filled_in_later():
    assert paths(LabelTree.of({"b": ["c"], "a": ["b"]}))["c"] == ["a", "b", "c"]


def test_labels_match_as_text_in_any_case():
    tree = LabelTree.of({"Primary": [0, "1"]})
    assert [tree.names[node] for node in tree.find(["0", 1.0, " primary"])] == ["0", "1", "Primary"]
    with pytest.raises(ValueError, match=r"lacks '2'\. It holds 'Primary', '0', '1'"):
        tree.find([0, 2])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.json", '{"a": ["x"], "b": ["X"]}', "'x' has two parents, 'a' and 'b'"),
        ("t.json", '{"a": ["b"], "b": ["a"]}', "loop"),
        ("t.json", '{"SC": ["SC"]}', "'SC' is its own parent"),
        ("t.json", "{}", "is empty"),
        ("t.json", '{"a": [""]}', "empty name"),
        ("t.json", '{"a": ["b",]}', "t.json: .* line 1"),
        ("t.json", "[" * 200_000, f"{MAX_DEPTH} levels"),
        ("t.json", json.dumps(list(range(MAX_LABELS + 1))), "100,000 names"),
        ("t.csv", "parent,child\n" + "".join(f"n{n},n{n + 1}\n" for n in range(5000)), f"{MAX_DEPTH} levels"),
        ("t.csv", "from,to\na,b\n", "no column 'parent'"),
        ("t.yaml", "NS: [AD, SQ]\nSC: []\n", "JSON file .* or a table"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_tree_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_tree(tmp_path / name)


def test_the_depth_limit_is_exact(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(chain(MAX_DEPTH)))
    assert len(paths(read_tree(tmp_path / "t.json"))["level 0"]) == MAX_DEPTH
    with pytest.raises(ValueError, match="levels deep"):
        LabelTree.of(chain(MAX_DEPTH + 1))


def test_a_dict_that_holds_itself_is_refused():
    endless = {}
    endless["a"] = [endless]
    with pytest.raises(ValueError, match="own parent"):
        LabelTree.of(endless)


names = st.sampled_from(["a", "A", "b", "c", "1", "1.0", "", " "])


@given(st.recursive(names | st.none() | st.floats(), lambda inner: st.lists(inner) | st.dictionaries(names, inner)))
def test_any_json_gives_a_sound_tree_or_a_value_error(nested):
    try:
        tree = LabelTree.of(nested)
    except ValueError:
        return
    tree._check_state()
    assert tree.find(tree.names[1:]).tolist() == list(range(1, len(tree.names)))
