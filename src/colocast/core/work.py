"""Running independent pieces of work on this machine or a cluster, with a progress bar."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from joblib import Parallel, cpu_count, delayed
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from colocast.core.cluster import check_cluster, run_on_cluster
from colocast.core.processes import Processes
from colocast.errors import InputError
from colocast.numerics.threads import Runner, one_blas_thread


@dataclass(frozen=True)
class Workers:
    """How many cores to use, or which cluster; and whether to show progress."""

    jobs: int = 1
    progress: bool = False
    cluster: str | None = None
    processes: Processes | None = None

    @classmethod
    def asked_for(cls, jobs: int | None, progress: bool, cluster: str | None = None) -> Workers:
        if jobs is None or jobs == -1:
            jobs = cpu_count()
        if jobs < 1:
            raise InputError(
                f"`jobs` must be at least 1, not {jobs}. Leave it out to use every core."
            )
        if cluster is not None:
            check_cluster(cluster)
        return cls(jobs, progress, cluster)

    @contextmanager
    def with_processes(self, *modules: str, at_once: bool = False) -> Iterator[Workers]:
        """For a long job, whose pieces need the imports of `modules`.

        With `at_once`, one starts now, and so does its importing while the caller does its own.
        """
        with closing(Processes(modules)) as processes:
            if at_once and self.jobs > 1:
                processes.start_one()
            yield replace(self, processes=processes)

    def titled(self, title: str) -> Runner:
        return lambda pieces: self.run(title, pieces)

    def run[Result](self, title: str, pieces: Sequence[Callable[[int], Result]]) -> list[Result]:
        """Call each piece with the number of threads that it may use; results keep their order."""
        side_by_side = max(1, min(self.jobs, len(pieces)))
        threads_each = self.jobs // side_by_side
        # Threaded BLAS sums in another order, which would make results depend on the machine.
        with one_blas_thread(rescan=True), self._bar(title, len(pieces)) as advance:
            if self.cluster:
                return run_on_cluster(self.cluster, pieces, advance)
            if self.processes and side_by_side > 1:
                pieces = self.processes.share(pieces)

            def run_piece(piece: Callable[[int], Result]) -> Result:
                result = piece(threads_each)
                advance()
                return result

            pool = Parallel(n_jobs=side_by_side, prefer="threads")
            return list(pool(delayed(run_piece)(piece) for piece in pieces))

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        if not self.progress:
            yield lambda: None
            return
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=Console(file=sys.stderr), redirect_stdout=False) as bar:
            task = bar.add_task(f"{title:<32}", total=total)
            yield lambda: bar.advance(task)
