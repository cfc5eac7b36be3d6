import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr import codec, registry
from cbr.cases.words import words
from cbr.similarity import Composite, Gower, local
from cbr.similarity.local.grams import Frequencies
from tests.naive import text as naive

WORDS = ["a", "pump", "pumps", "leak", "leaking", "fan", "belt", "slips", "the", "motor", "hot"]
NOTES = ["the pump leaks oil", "the fan rattles", "the belt slips", "motor oil"]


def sentences(rng, count):
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, 6))) for _ in range(count)]


def engine_on(notes, measure="gower", **columns):
    cases = cbr.CaseBase.from_table({"note": notes, **columns}, kinds={"note": "text"})
    return cbr.Engine(cases, measure)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
@pytest.mark.parametrize(("name", "twin"), [("text", naive.tf_idf), ("bm25", naive.bm25)])
def test_against_the_definitions(name, twin, seed):
    rng = random.Random(seed)
    notes, asked = sentences(rng, 5), [*sentences(rng, 1), "pump unheard"]
    scores = engine_on(notes, Composite({"note": name})).similarities({"note": asked})
    expected = [[twin(notes, query, note) for note in notes] for query in asked]
    np.testing.assert_allclose(scores, expected, atol=1e-11)


@pytest.mark.parametrize("name", ["text", "bm25", "tfidf"])
def test_the_inverted_index_gives_the_keys_of_a_scan_to_the_bit(name):
    rng = random.Random(0)
    engine = engine_on([*sentences(rng, 700), None], Composite({"note": name}))
    for number in range(5):
        engine.retain({"note": f"pump model{number}"})
    measure, points = engine.similarity, engine.cases.situations
    queries = points.coded({"note": [*sentences(rng, 3), "model3 fan"]}, 4)
    few = [measure.keys(queries, points[start : start + 50]) for start in range(0, 706, 50)]
    assert (measure.keys(queries, points) == np.hstack(few)).all()
    assert (measure.keys(queries, points[200:]) == np.hstack(few[4:])).all()


@pytest.mark.parametrize("name", ["text", "bm25", "tfidf"])
@pytest.mark.parametrize(
    ("notes", "query"),
    [
        (["दाल", "दिल का दर्द", "पानी ठंडा है"], "दिल"),
        (["显示器没有图像", "打印机经常卡纸", "电池无法充电"], "打印机卡纸"),
        (["画面が暗いです", "プリンターが動かない", "電池が切れた"], "ﾌﾟﾘﾝﾀｰ"),
        (["หน้าจอไม่ติด", "เครื่องพิมพ์กระดาษติด", "แบตหมด"], "กระดาษ"),
        (["cafard noir", "cafe\u0301 STRASSE", "the vert"], "Café Straße"),
        (["!", "?", "words"], "?"),
    ],
    ids=["hindi", "chinese", "japanese", "thai", "accents", "no words"],
)
def test_words_are_found_in_any_script(name, notes, query):
    first, second, _ = engine_on(notes, Composite({"note": name})).retrieve({"note": query})
    assert first.id == 1
    assert first.similarity > 2 * second.similarity


def test_words_of_mixed_scripts():
    assert words("USB接口 broken") == ["usb", "接", "口", "接口", "broken"]


def test_sentences_without_spaces_are_text():
    notes = [f"打印机经常卡纸{each}" for each in "一二三四五六七"]
    assert cbr.CaseBase.from_table({"note": notes}).kinds == {"note": "text"}


def test_a_stored_tfidf_keeps_the_words_that_it_was_fitted_with():
    released = local.TfIdf()
    released.set_state({"texts": 2, "counts": []})
    again = codec.decode(codec.encode(released, registry.describe), registry.rebuild)
    assert again("दिल", "दाल") == 1
    assert again.fit(["दिल", "दाल"])("दिल", "दाल") == 0


def test_text_mixes_with_other_attributes():
    engine = engine_on(NOTES, age=[1, 5, 9, 9])
    match = engine.retrieve({"note": "leaking oil", "age": 3})[0]
    text = local.Text().fit(NOTES)("leaking oil", NOTES[0])
    assert (match.id, match.parts) == (0, pytest.approx({"note": text, "age": 0.75}))
    assert match.similarity == pytest.approx((text + 0.75) / 2)
    assert engine.retrieve({"note": "leaking oil", "age": 9}, weights={"age": 9})[0].id == 3


@pytest.mark.parametrize(
    "measure", ["gower", Gower(measures={"note": "bm25"})], ids=["text", "bm25"]
)
def test_a_word_first_seen_in_a_retained_case_is_found(measure, tmp_path):
    engine = engine_on(NOTES, measure)
    new = engine.retain({"note": "the xylophone hums"})
    cbr.save(engine, tmp_path / "m.cbr")
    found = [
        each.retrieve({"note": "xylophone"})[0] for each in (engine, cbr.load(tmp_path / "m.cbr"))
    ]
    assert found[0].id == new
    assert found[0] == found[1]


def test_fitted_state_has_nothing_that_one_case_alone_says():
    states = [local.Text().fit([*NOTES, word]).get_state() for word in ("zyzzyva", "quokka")]
    assert codec.encode(states[0]) == codec.encode(states[1])


@pytest.mark.parametrize("name", ["text", "bm25"])
def test_contract(name):
    cbr.testing.check_local(name, NOTES)
    state = cbr.create("local", name).fit(NOTES).get_state()
    with pytest.raises(cbr.CBRError, match="word counts"):
        cbr.create("local", name).set_state(state | {"texts": 1})


@pytest.mark.parametrize(
    ("measure", "words"),
    [("text", ["pumps", "oil", "the"]), ("bm25", ["oil", "the"]), ("tfidf", ["oil", "the"])],
)
def test_a_match_names_the_words_that_it_has(measure, words):
    engine = engine_on([*NOTES, None], Composite({"note": measure, "age": "linear"}), age=[1] * 5)
    found = {m.id: m for m in engine.retrieve({"note": "The PUMPS lose oil", "age": 1})}
    assert found[0].words == found[0].to_dict()["words"] == {"note": words}
    assert (found[1].words, found[4].words) == ({"note": ["the"]}, {})


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 500]))
def test_many_grams_are_placed_as_a_dictionary_would(seed, count):
    rng = np.random.default_rng(seed)
    known = np.unique(rng.integers(0, 2 ** rng.choice([8, 62, 63]).item(), count))
    asked = rng.choice(np.r_[known, known ^ 1, 0, 2**63 - 1], 2**13)
    places = {each: at for at, each in enumerate(known.tolist())}
    found = Frequencies(9, known, np.ones(len(known), np.int64)).places(asked)
    assert found.tolist() == [places.get(each, -1) for each in asked.tolist()]


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_words_are_runs_of_word_characters(text):
    assert words(text) == re.findall(r"\w+", text.lower())
