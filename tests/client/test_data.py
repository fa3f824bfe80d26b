import pickle
import struct
import urllib.request

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import ROOT, scenario, train

from cellfed_client.data import catalog
from cellfed_client.data.catalog import load_dataset
from cellfed_client.data.partition import Partition
from cellfed_client.host import Host
from cellfed_client.job import Job
from channel_emulator.errors import InputError

FULL_MNIST = ROOT.parent / "shared" / "data"
LABELS = np.arange(8000) % 10


def image_folder(path, classes=("cat", "dog"), count=6, mode="RGB"):
    for shade, name in enumerate(classes):
        (path / name).mkdir(parents=True)
        (path / name / ".DS_Store").write_text("junk")
        for index in range(count):
            Image.new("L", (20 + index, 18), 200 * (name == "dog") + shade).convert(mode).save(
                path / name / f"{index}.PNG"
            )
    return path


def test_the_bundled_sample_is_small_and_balanced():
    data = load_dataset("mnist-sample")
    assert np.bincount(data.train.targets).tolist() == [800] * 10
    assert np.bincount(data.test.targets).tolist() == [200] * 10
    assert data.train.inputs.shape == (8000, 1, 28, 28)
    assert (ROOT / "client/cellfed_client/data/mnist_sample.npz").stat().st_size < 2_000_000


@pytest.mark.skipif(not FULL_MNIST.exists(), reason="full MNIST is not beside the checkout")
def test_full_mnist_is_read_once_and_then_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setenv("CELLFED_DATA", str(FULL_MNIST))
    load_dataset("mnist")
    monkeypatch.setattr(catalog, "_through_torchvision", None)
    data = load_dataset("mnist")
    assert isinstance(data.train.inputs, np.memmap)
    assert (len(data.train), len(data.test), data.train.targets[:4].tolist()) == (
        60_000,
        10_000,
        [5, 0, 4, 1],
    )


@pytest.mark.parametrize(
    ("name", "place"), [("fashion-mnist", "FashionMNIST.raw"), ("cifar-10", "cifar-10-python")]
)
def test_a_failed_download_says_where_to_put_the_files(tmp_path, monkeypatch, name, place):
    def no_network(*arguments, **options):
        raise OSError("no network")

    monkeypatch.setattr(urllib.request, "urlopen", no_network)
    monkeypatch.setattr(catalog, "user_cache_path", lambda _: tmp_path)
    monkeypatch.delenv("CELLFED_DATA", raising=False)
    with pytest.raises(InputError, match=f"{place}.*CELLFED_DATA"):
        load_dataset(name)


def class_shares(values, area_share=0.5):
    partition = Partition(scenario(values), LABELS)
    return np.array(
        [np.bincount(LABELS[partition.rows(device, area_share)], minlength=10) / 200 for device in range(300)]
    )


def test_each_partition_has_its_own_skew():
    assert class_shares({}).var() == pytest.approx(0.09 / 200, rel=0.15)
    dirichlet = class_shares({"learning.partition": "dirichlet", "learning.dirichlet_alpha": 0.3})
    assert dirichlet.var() == pytest.approx(0.09 / (3 + 1) * (1 + 3 / 200), rel=0.15)
    shards = class_shares({"learning.partition": "shards", "learning.classes_per_device": 3})
    assert set(np.count_nonzero(shards, axis=1)) == {3}
    assert [
        class_shares({"learning.partition": "position"}, share).mean(0).argmax() for share in (0, 0.45, 1)
    ] == [0, 4, 9]


def test_an_image_folder_becomes_a_data_set(tmp_path):
    data = load_dataset(str(image_folder(tmp_path)))
    assert (data.class_names, data.train.inputs.shape, sorted(data.test.targets)) == (
        ("cat", "dog"),
        (10, 3, 18, 20),
        [0, 1],
    )
    assert np.array_equal(data.train.inputs[:, 0, 0, 0] > 100, data.train.targets == 1)


def save_turned(pixels, path):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(pixels)).save(path.with_suffix(".png"), exif=tags)


def save_in_16_bits(suffix):
    return lambda pixels, path: Image.fromarray(pixels.astype(np.uint16) * 257).save(path.with_suffix(suffix))


@pytest.mark.parametrize("save", [save_turned, *map(save_in_16_bits, [".png", ".tif", ".pgm"])])
def test_images_as_cameras_and_scanners_save_them_give_the_plain_pixels(tmp_path, save):
    pixels = np.random.default_rng(0).integers(256, size=(18, 20), dtype=np.uint8)
    (tmp_path / "cat").mkdir()
    for index in range(5):
        save(pixels, tmp_path / "cat" / str(index))
    assert np.array_equal(load_dataset(str(tmp_path)).train.inputs, np.broadcast_to(pixels, (4, 1, 18, 20)))


@pytest.mark.parametrize("part", ["x_train", "x_test"])
def test_a_node_s_copy_that_differs_in_one_number_is_refused(tmp_path, part):
    arrays = {"x_train": np.ones((8000, 2)), "y_train": LABELS, "x_test": np.ones((9, 2)), "y_test": [0] * 9}
    np.savez(tmp_path / "data.npz", **arrays)
    job, _ = Job.of(scenario({"learning.dataset": str(tmp_path / "data.npz"), "learning.model": "mlp"}))
    arrays[part][1, 0] = 2
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match="is not the station's"):
        Host(job, cores=1)


def test_another_data_root_is_not_served_from_the_first_one_s_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "user_cache_path", lambda _: tmp_path / "cache")
    for shade in (1, 2):
        raw = tmp_path / str(shade) / "MNIST" / "raw"
        raw.mkdir(parents=True)
        for split in ("train", "t10k"):
            (raw / f"{split}-images-idx3-ubyte").write_bytes(struct.pack(">4iB", 0x803, 1, 1, 1, shade))
            (raw / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2iB", 0x801, 1, 0))
        monkeypatch.setenv("CELLFED_DATA", str(tmp_path / str(shade)))
        assert load_dataset("mnist").train.inputs.item() == shade


def test_cifar_10_s_planes_become_channels(tmp_path, monkeypatch):
    """Made-up batches in the published layout: a row holds the red, the green and then the blue plane."""
    from torchvision.datasets import cifar

    images = np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8)
    content = {"data": images.reshape(2, -1), "labels": [3, 9], "label_names": list("0123456789")}
    (folder := tmp_path / "cifar-10-batches-py").mkdir()
    for name in ("batches.meta", "test_batch", *(f"data_batch_{number}" for number in range(1, 6))):
        (folder / name).write_bytes(pickle.dumps(content))
    monkeypatch.setattr(cifar, "check_integrity", lambda *_: True)
    monkeypatch.setattr(catalog, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("CELLFED_DATA", str(tmp_path))
    data = load_dataset("cifar-10")
    assert np.array_equal(data.test.inputs, images)
    assert data.train.targets.tolist() == [3, 9] * 5


def test_each_device_trains_on_its_own_files_under_the_station_s_labels(tmp_path):
    image_folder(tmp_path / "station")
    image_folder(tmp_path / "boards" / "pi-2", ["dog"], mode="L")
    np.savez(tmp_path / "boards" / "pi-10.npz", x=np.zeros((3, 18, 20, 3), np.uint8), y=[0, 0, 0])
    local = {
        "learning.partition": "local",
        "fleet.population": "nodes",
        "fleet.data_dir": str(tmp_path / "boards"),
    }
    folder = train(
        tmp_path / "run", local | {"learning.dataset": str(tmp_path / "station"), "radio.scheme": "ideal"}
    )
    assert next(folder.follow("cells.jsonl"))[0]["name"] == ["pi-2", "pi-10"]
    assert folder.summary()["accuracy"] == 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.ones((9, 4)), "y": np.zeros(8, int)}, "differ in length"),
        ({"x": np.ones((9, 4)), "y": np.full(9, -1)}, "label -1 is out of range"),
        ({"x": np.full((9, 4), np.nan), "y": np.zeros(9, int)}, "NaN"),
        ({"x": np.ones((9, 4)), "y": np.array(["a"] * 9)}, "must be numbers"),
        ({"x": np.ones((9, 4), object), "y": np.zeros(9, int)}, "Cannot read"),
        ({"images": np.ones((9, 4))}, "needs the arrays x and y. It has: images"),
        (
            {"x_train": np.ones((9, 4)), "y_train": [0] * 9, "x_test": np.ones((2, 5)), "y_test": [0, 0]},
            r"shape \(5,\)",
        ),
        (
            {"x_train": np.ones((9, 4)), "y_train": [0] * 9, "x_test": np.ones((2, 4)), "y_test": [0, 3]},
            "label 3",
        ),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        Job.of(scenario({"learning.dataset": str(tmp_path / "data.npz")}))


def test_an_empty_folder_or_a_broken_image_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        load_dataset(str(tmp_path))
    Image.new("F", (20, 18)).save(image_folder(tmp_path) / "dog" / "8.tif")
    with pytest.raises(InputError, match=r"8\.tif has 32-bit"):
        load_dataset(str(tmp_path))
    (tmp_path / "dog" / "8.tif").unlink()
    (tmp_path / "dog" / "9.jpg").write_text("not a picture")
    with pytest.raises(InputError, match=r"9\.jpg"):
        load_dataset(str(tmp_path))
