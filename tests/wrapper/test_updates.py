"""What the channel does to the updates of an app that knows nothing of it."""

import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from brute_force import assert_mean
from flower_support import ANY_NUMBER, MemoryGrid, model_in, reply_with, step_of, stepping_client
from flwr.app import Array, ArrayRecord, Error, Message, MetricRecord
from flwr.serverapp.strategy import FedAdam, FedAvg, FedAvgM, QFedAvg
from scipy.special import exp1
from support import ROOT

from channel_emulator import Cell, ChannelStrategy, FedSGD, Radio
from channel_emulator.errors import InputError
from channel_emulator.flower.records import to_numpy, to_record
from channel_emulator.runs.folder import RunFolder

NODES = list(range(100, 110))
SCHEMES = ["ideal", "digital", "analog"]
CLEAR = {"cell": Cell(density=0)}


def run(
    client=stepping_client,
    model=None,
    rounds=1,
    inner=None,
    nodes=NODES,
    order=list,
    evaluate=None,
    **wrapper,
):
    grid = MemoryGrid(nodes, client, order)
    strategy = ChannelStrategy(inner or FedAvg(**ANY_NUMBER), **wrapper)
    result = strategy.start(
        grid, to_record(model or {"w": np.ones(50, np.float32)}), rounds, evaluate_fn=evaluate
    )
    return to_numpy(result.arrays), result.train_metrics_clientapp, grid


def everyone_heard(scheme, **radio):
    return CLEAR | {
        "radio": Radio(scheme=scheme, scheduler="round-robin", subcarriers=10, fade_cutoff=1e-6, **radio)
    }


def test_only_those_who_will_be_heard_train_and_the_result_is_their_weighted_mean():
    model, metrics, grid = run()
    (asked,) = grid.asked
    assert 0 < len(asked) == metrics[1]["channel-delivered"] < metrics[1]["channel-in-cell"] == 10
    mean = np.average(
        [step_of(node, 50) for node in asked], axis=0, weights=[10 + node % 7 for node in asked]
    )
    np.testing.assert_allclose(model["w"], 1 + mean, atol=1e-5)
    assert metrics[1]["channel-air-seconds"] == pytest.approx((50 * 16 + 32) * 8 / 1e6)


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_training_everyone_and_replies_in_any_order_give_the_same_bits(scheme):
    expected, _, _ = run(rounds=4, radio=Radio(scheme=scheme))
    model, _, grid = run(
        rounds=4, radio=Radio(scheme=scheme), train_all=True, order=lambda replies: replies[::-1]
    )
    assert grid.asked == [NODES] * 4
    assert np.array_equal(model["w"], expected["w"])


def test_it_is_the_change_of_the_weights_that_is_rounded():
    model, _, _ = run(model={"w": np.full(50, 1000, np.float32)}, radio=Radio(bits=2))
    assert 0 < np.abs(model["w"] - 1000).max() < 1


@pytest.mark.parametrize("scale", ["auto", 0.7])
def test_the_analog_error_has_the_variance_of_the_formula(scale):
    """Over many rounds, K²·error²/s² has the mean E[I]/η. Updates are ±0.3, so `auto` is 0.3."""
    signs, errors = 0.3 * (-1.0) ** np.arange(400), []

    def client(message):
        return reply_with(message, {"w": signs})

    def note(_, arrays):
        errors.append(to_numpy(arrays)["w"])

    radio = Radio(scheme="analog", subcarriers=2, analog_scale=scale, fade_cutoff=0.2)
    inner = FedSGD(1.0, **ANY_NUMBER)
    _, metrics, _ = run(
        client,
        {"w": np.zeros(400)},
        400,
        inner,
        evaluate=note,
        cell=Cell(shape="disk", density=3),
        radio=radio,
    )
    counts = np.array([metrics[number]["channel-delivered"] for number in range(1, 401)])
    error = (-np.diff(errors, axis=0) - signs)[counts > 0]
    mean_interference, eta = 3 / 2 * np.pi, 3 / exp1(0.2)
    s = 0.3 if scale == "auto" else scale
    assert_mean(np.mean(error**2, axis=1) * counts[counts > 0] ** 2 / s**2, mean_interference / eta)
    assert_mean(error.mean(axis=1), 0)


def test_a_shared_mask_sends_fewer_symbols_and_stays_unbiased():
    def client(message):
        return reply_with(message, {"w": model_in(message)["w"] + 1})

    model, metrics, _ = run(client, {"w": np.zeros(400)}, **everyone_heard("analog", mask_fraction=0.25))
    assert sorted(model["w"]) == pytest.approx([0] * 300 + [4] * 100)
    assert metrics[1]["channel-air-seconds"] == pytest.approx(100 * 10 / 1e6)


def test_error_feedback_delivers_in_the_end_what_top_k_left_out():
    step = np.linspace(0.5, 1, 20)

    def client(message):
        return reply_with(message, {"w": model_in(message)["w"] + step})

    def final(**radio):
        return run(
            client,
            {"w": np.zeros(20)},
            100,
            nodes=[7],
            **everyone_heard("digital", top_fraction=0.2, **radio),
        )[0]["w"]

    assert np.count_nonzero(final()) == 4
    np.testing.assert_allclose(final(error_feedback=True), 100 * step, atol=4)
    assert np.abs(final(error_feedback=True, bits=1) - 100 * step).max() < 20


@pytest.mark.parametrize("inner", [FedAvg, lambda **any: FedAvgM(server_momentum=0.9, **any), FedAdam])
def test_batch_norm_survives_strong_interference(inner):
    model = {
        "bn.weight": np.ones(4, np.float32),
        "bn.running_var": np.ones(4, np.float32),
        "bn.n": np.array(0),
        "own": np.ones(2),
    }

    def client(message):
        got = model_in(message)
        assert list(got) == list(model)
        return reply_with(
            message, got | {"bn.running_var": got["bn.running_var"] / 10, "bn.n": got["bn.n"] + 3}
        )

    radio = Radio(scheme="analog", subcarriers=1, analog_scale=10.0)
    final, _, _ = run(
        client, model, 5, inner(**ANY_NUMBER), cell=Cell(density=100), radio=radio, statistics=["own"]
    )
    assert final["bn.n"].dtype == np.int64
    assert final["bn.n"] == 15
    assert final["bn.running_var"] == pytest.approx(np.full(4, 1e-5))
    assert final["own"] == pytest.approx([1, 1])
    assert np.all(final["bn.weight"] != 1)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_type_and_shape_comes_back_as_it_was(scheme):
    model = {
        "half": np.ones(5, np.float16),
        "double": np.ones((2, 3)),
        "scalar": np.array(2.0, np.float32),
        "empty": np.zeros((0, 3), np.float32),
        "transposed": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "flags": np.array([True, False]),
    }

    def client(message):
        got = model_in(message)
        return reply_with(
            message, {key: one if one.dtype == bool else one + 1 for key, one in got.items()}, train_loss=1.0
        )

    inner = FedAvg(**ANY_NUMBER) if scheme == "analog" else QFedAvg(1.0, q=0.0, **ANY_NUMBER)
    final, _, _ = run(client, model, inner=inner, **everyone_heard(scheme))
    for key, array in model.items():
        assert (final[key].dtype, final[key].shape) == (array.dtype, array.shape)
        np.testing.assert_allclose(final[key], array if key == "flags" else array + 1, rtol=1e-3)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_unequal_and_zero_sample_counts_under_other_record_keys(scheme):
    def client(counts):
        def answer(message):
            index = message.metadata.dst_node_id - 100
            return reply_with(message, {"w": np.full(50, float(index))}, counts[index], "model", "n")

        return answer

    def final(counts):
        inner = FedAvg(
            weighted_by_key="n", arrayrecord_key="model", configrecord_key="settings", **ANY_NUMBER
        )
        return run(client(counts), inner=inner, nodes=NODES[:3], **everyone_heard(scheme))[0]["w"]

    assert final([0, 1, 3]) == pytest.approx(np.full(50, 1.75))
    assert final([0, 0, 0]).tolist() == [1] * 50


@pytest.mark.parametrize("scheme", SCHEMES)
def test_bad_replies_count_as_failed_and_never_reach_the_model(scheme):
    faults = {
        100: lambda message: Message(Error(0, "broken"), reply_to=message),
        101: lambda message: None,
        102: lambda message: reply_with(message, {"w": np.full(50, np.nan)}),
        103: lambda message: reply_with(message, {"w": np.ones(49)}),
        104: lambda message: reply_with(message, {"v": np.ones(50)}),
        105: lambda message: reply_with(message, {"w": np.ones(50)}, examples=-5),
        106: lambda message: reply_with(
            message, ArrayRecord({"w": Array("float32", (50,), "numpy.ndarray", b"junk")})
        ),
    }

    def client(message):
        return faults.get(
            message.metadata.dst_node_id, lambda _: reply_with(message, {"w": np.full(50, 3.0)})
        )(message)

    model, metrics, _ = run(client, **everyone_heard(scheme))
    assert (metrics[1]["channel-failed"], metrics[1]["channel-delivered"]) == (7, 3)
    assert model["w"] == pytest.approx(np.full(50, 3.0))


def test_empty_rounds_keep_the_model_and_still_report_and_cost_their_slot():
    model, metrics, _ = run(rounds=3, cell=Cell(density=1000), radio=Radio(sir_threshold_db=60))
    assert model["w"].tolist() == [1] * 50
    assert [one["channel-delivered"] for one in metrics.values()] == [0, 0, 0]
    assert metrics[3]["channel-air-seconds"] == pytest.approx(3 * metrics[1]["channel-air-seconds"])


def test_a_node_keeps_its_place_under_partial_sampling(tmp_path):
    run(
        rounds=6,
        inner=FedAvg(fraction_train=0.4, **ANY_NUMBER),
        cell=Cell(mobility="low"),
        run_folder=tmp_path,
    )
    cells = [line for line, _ in RunFolder(tmp_path).follow("cells.jsonl")]
    assert len({(tuple(cell["name"]), tuple(cell["x"])) for cell in cells}) == 1
    assert [line["silent"] for line in RunFolder(tmp_path).rounds()] == [6] * 6


def test_a_rule_can_schedule_by_update_norm(tmp_path):
    (tmp_path / "rule.py").write_text(
        "from channel_emulator.rules import uses_update_norms\n"
        "@uses_update_norms\ndef loudest(view):\n    return [view.update_norms.argmax()]\n"
    )
    (tmp_path / "cell.toml").write_text('[cell]\ndensity = 0\n[radio]\nscheduler = "rule.py:loudest"\n')
    strategy = ChannelStrategy.from_scenario(FedAvg(**ANY_NUMBER), tmp_path / "cell.toml")
    result = strategy.start(MemoryGrid(NODES, stepping_client), to_record({"w": np.zeros(50)}), 1)
    loudest = max((step_of(node, 50) for node in NODES), key=np.linalg.norm)
    np.testing.assert_allclose(to_numpy(result.arrays)["w"], loudest, atol=1e-5)


def test_one_argument_writes_a_run_folder(tmp_path):
    model, metrics, grid = run(
        rounds=3,
        evaluate=lambda number, _: MetricRecord({"eval_accuracy": number / 10, "eval_loss": 1.0}),
        cell=Cell(mobility="low"),
        run_folder=tmp_path / "run",
    )
    folder = RunFolder(tmp_path / "run")
    summary = folder.summary()
    assert [line["accuracy"] for line in folder.rounds()] == [0.1, 0.2, 0.3]
    assert (summary["status"], summary["rounds"], summary["source"]) == ("finished", 3, "app")
    assert summary["air_seconds"] == metrics[3]["channel-air-seconds"]
    assert summary["uplink_bytes"] == 3 * len(grid.asked[0]) * 104
    assert summary["never_heard"] == [str(node) for node in NODES if node not in grid.asked[0]]
    assert np.array_equal(safetensors.numpy.load_file(folder.path / "model.safetensors")["w"], model["w"])
    with pytest.raises(InputError, match="already holds"):
        run(run_folder=tmp_path / "run")


def test_the_wrapper_runs_where_torch_cannot_be_imported():
    program = (
        "import sys; sys.modules['torch'] = None; import numpy as np; from flower_support import *;"
        "from channel_emulator import ChannelStrategy; from flwr.serverapp.strategy import FedAvg;"
        "result = ChannelStrategy(FedAvg(**ANY_NUMBER)).start("
        "MemoryGrid(range(5, 15), stepping_client), to_record({'w': np.ones(3)}), 2);"
        "print(result.train_metrics_clientapp[2]['channel-in-cell'])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "tests", capture_output=True, text=True)
    assert done.stdout == "10\n", done.stderr
