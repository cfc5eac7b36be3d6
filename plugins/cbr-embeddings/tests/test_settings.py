"""With tiny networks that look each token up in a table, so that the right vectors are known."""

import json

import numpy as np
import pytest
from cbr_embeddings import SentenceEmbeddings

import cbr
from cbr.similarity import Gower

WORDS = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "blue", "ask", "tell"]
TABLE = np.random.default_rng(0).uniform(0.1, 1, (len(WORDS), 6)).astype("<f4")
PROMPTS = {"config_sentence_transformers.json": {"prompts": {"query": "ask ", "passage": "tell "}}}
POOLING = "1_Pooling/config.json"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    """A field of a protocol buffer."""
    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    data = b"".join(x.encode() if isinstance(x, str) else x for x in parts)
    return varint(number << 3 | 2) + varint(len(data)) + data


def port(number, name, kind, axes):
    shape = [field(1, field(1 if isinstance(x, int) else 2, x)) for x in axes]
    return field(number, field(1, name), field(2, field(1, field(1, kind), field(2, *shape))))


def node(operator, inputs, output):
    return field(1, *(field(1, x) for x in inputs), field(2, output), field(4, operator))


def network(weights=None, times=None, extra=b""):
    """A token's state is its row of the table, multiplied by the row of the input `times`."""
    data = field(9, TABLE.tobytes())
    if weights:
        data = field(13, field(1, "location"), field(2, weights)) + field(14, 1)
    graph = field(2, "g") + port(11, "input_ids", 7, "bt") + port(12, "states", 1, "btd")
    graph += field(5, *(field(1, x) for x in TABLE.shape), field(2, 1), field(8, "table"), data)
    graph += node("Gather", ["table", "input_ids"], "words" if times else "states")
    if times:
        graph += port(11, times, 6, "bt") + node("Gather", ["table", times], "factors")
        graph += node("Mul", ["words", "factors"], "states")
    return field(1, 8) + field(8, field(2, 13)) + field(7, graph, extra)


@pytest.fixture
def model(tmp_path):
    """Makes a measure from a folder with those files."""

    def make(files=None, *, special=True, **options):
        marks = {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
        vocabulary = {word: row for row, word in enumerate(WORDS)}
        tokenizer = dict.fromkeys(["truncation", "padding", "normalizer", "decoder"]) | {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": marks if special else None,
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        }
        usual = {"model.onnx": network(), "tokenizer.json": tokenizer}
        for name, content in (usual | (files or {})).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / name).write_bytes(data)
        return SentenceEmbeddings(str(tmp_path), **options)

    return make


def states(text):
    return TABLE[[WORDS.index(word) for word in f"[CLS] {text} [SEP]".split()]]


def mean(text):
    return states(text).mean(axis=0)


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def engine_with(measure, notes=("red", "green blue")):
    cases = cbr.CaseBase.from_table({"note": list(notes)}, kinds={"note": "text"})
    return cbr.Engine(cases, Gower(measures={"note": measure}))


STATES = states("red green")


@pytest.mark.parametrize(
    ("config", "wanted"),
    [
        ({}, STATES.mean(axis=0)),
        ({"pooling_mode": "cls"}, STATES[0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, STATES[0]),
        ({"pooling_mode": "lasttoken"}, STATES[3]),
        ({"pooling_mode_lasttoken": True}, STATES[3]),
        ({"pooling_mode_max_tokens": True}, STATES.max(axis=0)),
        ({"pooling_mode": "weightedmean"}, np.array([0.1, 0.2, 0.3, 0.4]) @ STATES),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}, [*STATES.sum(axis=0) / 2, *STATES[0]]),
    ],
)
def test_pooling_is_the_models_own_unless_it_is_given(model, config, wanted):
    assert model({POOLING: config}).embed(["red green"])[0] == pytest.approx(wanted, 1e-5)
    assert model({POOLING: config}, pooling="cls").embed(["red"])[0] == pytest.approx(STATES[0])


def test_a_decoder_gets_positions_and_no_earlier_tokens(model):
    memory = port(11, "past_key_values.0.key", 1, ["b", 2, "past", 3])
    measure = model({"model.onnx": network(times="position_ids", extra=memory)})
    assert measure.embed(["red green"])[0] == pytest.approx((STATES * TABLE[:4]).mean(axis=0))


def test_a_networks_own_sentence_embedding_stands_for_its_later_layers(model):
    modules = [{"type": f"models.{name}", "path": name} for name in ("Pooling", "Dense")]
    with pytest.raises(cbr.CBRError, match="layers after its pooling"):
        model({"modules.json": modules}).embed(["red"])
    own = node("Flatten", ["states"], "sentence_embedding") + port(
        12, "sentence_embedding", 1, "be"
    )
    measure = model({"model.onnx": network(extra=own)})
    assert measure.embed(["red green"])[0] == pytest.approx(STATES.ravel())


def test_a_long_text_is_embedded_in_pieces_that_each_have_the_prefix(model):
    measure = model({"sentence_bert_config.json": {"max_seq_length": 6}}, prefix="tell ")
    found = measure.embed(["red red red green green blue blue", "red red red"])
    pieces = [mean(f"tell {x}") for x in ("red red red", "green green", "blue blue")]
    assert found[0] == pytest.approx(np.mean(pieces, axis=0))
    assert found[1] == pytest.approx(pieces[0])


def test_queries_and_cases_have_their_own_prefixes(model, tmp_path):
    cbr.save(engine_with(model(PROMPTS), ["red", None, "green blue"]), tmp_path / "m.cbr")
    (tmp_path / "config_sentence_transformers.json").unlink()  # the model file holds the settings
    engine = cbr.load(tmp_path / "m.cbr")
    engine.retain({"note": "blue"})
    for query in ("red", "green"):
        found = {x.case["note"]: x.similarity for x in engine.retrieve({"note": query}, 3)}
        wanted = {
            x: cosine(mean(f"ask {query}"), mean(f"tell {x}"))
            for x in ("red", "green blue", "blue")
        }
        assert found == pytest.approx(wanted)
    cbr.testing.check_local(model(PROMPTS), ["red", "green blue", "blue"])


def test_given_prefixes_replace_the_models(model):
    assert model(PROMPTS, prefix="").embed(["red"])[0] == pytest.approx(mean("red"))
    both = model(PROMPTS, query_prefix="blue ").embed(["red"])[0]
    assert both == pytest.approx([*mean("blue red"), *mean("tell red")])


def test_a_prefix_may_be_left_out_of_the_pooling(model):
    measure = model({POOLING: {"include_prompt": False}}, prefix="tell ")
    assert measure.embed(["red green"])[0] == pytest.approx(STATES[1:].mean(axis=0))
    weighted = model(prefix="tell ", pooling="weightedmean").embed(["red green"])[0]
    assert weighted == pytest.approx(np.array([3, 4, 5]) @ STATES[1:] / 12)


def test_a_text_without_tokens_has_no_direction(model):
    assert model(special=False).embed([" ", "red"]).tolist() == [[0] * 6, TABLE[3].tolist()]


@pytest.mark.parametrize("weights", ["model.onnx_data", "parts/table"])
def test_changed_external_weights_are_refused(model, weights, tmp_path, monkeypatch):
    measure = model({"model.onnx": network(weights), weights: TABLE.tobytes()})
    cbr.save(engine_with(measure), tmp_path / "m.cbr")
    monkeypatch.setattr("cbr_embeddings._LOADED", {})
    (tmp_path / weights).write_bytes(TABLE[::-1].tobytes())
    with pytest.raises(cbr.CBRError, match="not the one that embedded"):
        cbr.load(tmp_path / "m.cbr").retrieve({"note": "blue"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"model.onnx": network(times="task_id")}, "input 'task_id'"),
        ({"model.onnx": network("absent")}, "weights are missing"),
        ({"model.onnx": network("../table")}, "outside its own folder"),
        ({"model.onnx": b"version 1"}, "cannot be read"),
        ({"model.onnx": b""}, "is empty"),
        ({POOLING: b"{"}, "not JSON"),
        ({POOLING: {"pooling_mode": "median"}}, "median"),
        (PROMPTS | {"sentence_bert_config.json": {"max_seq_length": 3}}, "prefix fills"),
    ],
)
def test_an_unusable_model_names_the_cause(model, files, message):
    with pytest.raises(cbr.CBRError, match=message):
        engine_with(model(files))


def test_a_mistyped_folder_is_named():
    with pytest.raises(cbr.CBRError, match="'models/mini/v2' is no folder"):
        engine_with(SentenceEmbeddings("models/mini/v2"))
