"""Work out which runs of some studies are still to do, and do them."""

import queue
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cellfed_server.studies.folder import Manifest, PointRecord, StudyFolder
from cellfed_server.studies.inputs import Inputs
from cellfed_server.studies.orders import Answer, Order
from cellfed_server.studies.progress import SweepProgress
from cellfed_server.studies.runners import Runner
from cellfed_server.studies.study_file import Study
from cellfed_server.studies.writer import StudyWriter, check_usable, find_done, locked

_SAVE_SECONDS = 2.0
_SAVE_TIME_SHARE = 0.02
_REFRESH_SECONDS = 0.5


class Sweep:
    """A run's name stands for all that decides its result, so equal runs are done once and shared."""

    def __init__(self, studies: Mapping[Path, Study], keep_models: bool) -> None:
        self.inputs, self._keep_models = Inputs(), keep_models
        self.orders: dict[str, Order] = {}
        self._manifests = {
            (folder := StudyFolder(path.absolute())): self._plan(folder, study)
            for path, study in studies.items()
        }
        self._writers: list[StudyWriter] = []

    def _plan(self, folder: StudyFolder, study: Study) -> Manifest:
        check_usable(folder)
        records = []
        for point in study.points:
            digest, seed = self.inputs.settings_digest(point.scenario), point.scenario.seed
            names = [f"{digest}-seed-{seed + path}" for path in range(study.paths)]
            for path, name in enumerate(names):
                order = Order(
                    scenario=point.path(path),
                    digests=self.inputs.digests(point.scenario),
                    folder=folder.run(name).path,
                    keep_model=self._keep_models,
                )
                self.orders.setdefault(name, order)
            records.append(
                PointRecord(
                    variant=point.variant, values=point.values, settings=point.settings, seed=seed, runs=names
                )
            )
        return Manifest(name=study.name, points=records)

    def check_free(self) -> None:
        """Refuse early, without making a folder, if another sweep holds one."""
        for folder in filter(StudyFolder.exists, self._manifests):
            with locked(folder):
                pass

    def pending(self) -> dict[str, Order]:
        unfinished = (name for name in self.orders if self._find_done(name) is None)
        return {name: self.orders[name] for name in unfinished if not self.is_damaged(name)}

    def is_damaged(self, name: str) -> bool:
        """A run that cannot be read is reported, and never written over."""
        return any(folder.summary(name)["status"] == "damaged" for folder in self._manifests)

    def _find_done(self, name: str) -> Path | None:
        return next(filter(None, (find_done(one, name, self._keep_models) for one in self._manifests)), None)

    @contextmanager
    def writing(self) -> Iterator[list[StudyWriter]]:
        """However the block ends, each results.csv is brought up to date."""
        with ExitStack() as stack:
            for folder in self._manifests:
                stack.enter_context(locked(folder))
            self._writers = [StudyWriter(folder, manifest) for folder, manifest in self._manifests.items()]
            for writer in self._writers:
                stack.callback(writer.save, is_last=True)
                for name in writer.summaries:
                    is_missing = find_done(writer.folder, name, self._keep_models) is None
                    if is_missing and (source := self._find_done(name)):
                        writer.note(name, source)
                writer.save()
            yield self._writers

    def run(self, runner: Runner, seconds: Mapping[str, float], progress: SweepProgress) -> None:
        """The longest runs go first, so that none is left running alone at the end."""
        pending = self.pending()
        names = sorted(pending, key=lambda name: -seconds.get(name, 0))
        ended: queue.SimpleQueue[Future[Answer]] = queue.SimpleQueue()
        running = {
            runner.submit(pending[name], len(names) - turn): name for turn, name in enumerate(names, 1)
        }
        for future in running:
            future.add_done_callback(ended.put)
        save_at, is_saved = time.monotonic(), True
        while running:
            with suppress(queue.Empty):
                future = ended.get(timeout=_REFRESH_SECONDS)
                name, failure = running.pop(future), future.result().error
                for writer in self._writers:
                    if name in writer.summaries and (source := pending[name].folder):
                        writer.note(name, source, failure)
                progress.finish(name, failure)
                is_saved = False
            progress.refresh({name: pending[name] for future, name in running.items() if future.running()})
            if not is_saved and (started := time.monotonic()) >= save_at:
                for writer in self._writers:
                    writer.save()
                rest_seconds = max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVE_TIME_SHARE)
                save_at, is_saved = started + rest_seconds, True
