"""The one training loop: seeded, resumable, and distributed by whichever strategy is in scope.

Keras's own `fit` does not run under MultiWorkerMirroredStrategy.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError
from facedi_tf.files import replacing
from facedi_tf.training.cluster import is_chief

Batch = dict[str, tf.Tensor]
Figures = dict[str, tf.Tensor]  # "loss" is minimised; the others are only logged
History = list[dict[str, float]]
# A checkpoint can take longer to write than a short epoch to train, so the next one waits this many times as long.
_CHECKPOINT_SPACING = 20


@dataclass(frozen=True)
class Plan:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    seed: int
    keep_lowest_loss: bool = False


def fit(
    model: keras.Model,
    objective: Callable[[keras.Model, Batch], Figures],
    data: Arrays,
    optimizer: keras.Optimizer,
    plan: Plan,
    checkpoint: Path,
    log_dir: Path,
) -> History:
    """Train, or carry on from `checkpoint`; a finished one is only loaded. Returns each epoch's figures."""
    optimizer.build(model.trainable_variables)
    history, best = _resume(checkpoint, model, optimizer)
    if len(history) < plan.epochs:
        strategy = tf.distribute.get_strategy()
        step = _step_function(strategy, model, objective, optimizer)
        share_statistics = _sharing_function(strategy, model)
        batches = iter(strategy.distribute_datasets_from_function(lambda c: _batches(data, plan, len(history), c)))
        writer = _summary_writer(log_dir)
        progress = tqdm(range(len(history), plan.epochs), log_dir.name, plan.epochs, initial=len(history), unit="epoch")
        checkpoint_due = 0.0
        for epoch in progress:
            figures = _epoch(step, batches, plan.steps_per_epoch)
            weights = share_statistics()
            if not np.isfinite(figures["loss"]):
                raise FacediError(f"training {log_dir.name} diverged in epoch {epoch + 1}; try another --seed")
            if plan.keep_lowest_loss and all(figures["loss"] < earlier["loss"] for earlier in history):
                best = weights
            history.append(figures)
            with writer.as_default(epoch + 1):
                for name, value in figures.items():
                    tf.summary.scalar(name, value)
            progress.set_postfix({name: figures[name] for name in list(figures)[:-2]}, refresh=False)
            finished = epoch + 1 == plan.epochs
            if is_chief() and ((now := time.monotonic()) >= checkpoint_due or finished):
                _save(checkpoint, history, best, model.variables + ([] if finished else optimizer.variables))
                checkpoint_due = now + _CHECKPOINT_SPACING * (time.monotonic() - now)
        writer.close()
    if best:
        model.set_weights(best)
    return history


def _step_function(
    strategy: tf.distribute.Strategy, model: keras.Model, objective: Callable, optimizer: keras.Optimizer
) -> Callable[[Batch], Figures]:
    def replica_step(batch: Batch) -> Figures:
        with tf.GradientTape() as tape:
            figures = objective(model, batch)
            share = figures["loss"] / strategy.num_replicas_in_sync  # the optimiser sums over replicas
        optimizer.apply(tape.gradient(share, model.trainable_variables), model.trainable_variables)
        return figures

    def step(batch: Batch) -> Figures:
        figures = strategy.run(replica_step, (batch,))
        return {name: strategy.reduce("MEAN", value, None) for name, value in figures.items()}

    return tf.function(step, autograph=False)


def _epoch(step: Callable[[Batch], Figures], batches: Iterator[Batch], steps: int) -> dict[str, float]:
    start, waited, results = time.perf_counter(), 0.0, []
    for _ in tqdm(range(steps), leave=False, delay=20, disable=None, unit="step"):
        asked = time.perf_counter()
        batch = next(batches)
        waited += time.perf_counter() - asked
        results.append(step(batch))
    means = {name: float(np.mean([figures[name] for figures in results])) for name in results[0]}
    return means | {"seconds": time.perf_counter() - start, "input_seconds": waited}


def _sharing_function(strategy: tf.distribute.Strategy, model: keras.Model) -> Callable[[], list[tf.Tensor]]:
    """Makes a function that averages each replica's own batch-normalisation statistics, and returns the weights."""

    def means() -> list[tf.Tensor]:
        statistics = [tf.identity(weight.value) for weight in model.non_trainable_weights]
        return statistics and tf.distribute.get_replica_context().all_reduce("MEAN", statistics)  # in one exchange

    def share() -> list[tf.Tensor]:
        for weight, mean in zip(model.non_trainable_weights, strategy.run(means), strict=True):
            weight.assign(strategy.experimental_local_results(mean)[0])
        return [tf.identity(weight.value) for weight in model.weights]

    return tf.function(share, autograph=False)  # an eager `strategy.run` can sleep for a second


def _summary_writer(folder: Path) -> tf.summary.SummaryWriter:
    if not is_chief():
        return tf.summary.create_noop_writer()
    return tf.summary.create_file_writer(str(folder), max_queue=1000, flush_millis=5000)  # each flush waits on the disk


def _batches(data: Arrays, plan: Plan, first_epoch: int, context: tf.distribute.InputContext) -> tf.data.Dataset:
    """Each epoch's order depends on the seed alone, so a resumed run sees the same batches."""
    count, replicas = len(next(iter(data.values()))), context.num_replicas_in_sync
    size = -(-plan.batch_size // replicas)

    def generate() -> Iterator[Arrays]:
        for epoch in range(first_epoch, plan.epochs):
            order = np.random.default_rng([plan.seed, epoch]).permutation(count)
            order = np.resize(order, (plan.steps_per_epoch * replicas, size))
            for chosen in order[context.input_pipeline_id :: context.num_input_pipelines]:
                yield {name: values[chosen] for name, values in data.items()}

    spec = {name: tf.TensorSpec((size, *values.shape[1:]), values.dtype) for name, values in data.items()}
    return tf.data.Dataset.from_generator(generate, output_signature=spec).prefetch(4)


def _save(path: Path, history: History, best: list[np.ndarray], variables: list[keras.Variable]) -> None:
    arrays = {f"state{index}": variable.numpy() for index, variable in enumerate(variables)}
    arrays |= {f"best{index}": array for index, array in enumerate(best)}
    with replacing(path) as partial:
        np.savez(partial, history=json.dumps(history), **arrays)


def _resume(path: Path, model: keras.Model, optimizer: keras.Optimizer) -> tuple[History, list[np.ndarray]]:
    if not path.exists():
        return [], []
    with np.load(path) as saved:
        state, best = ([saved[name] for name in saved if name.startswith(kind)] for kind in ("state", "best"))
        for variable, array in zip(model.variables + optimizer.variables, state, strict=False):
            variable.assign(array)
        return json.loads(saved["history"].item()), best
