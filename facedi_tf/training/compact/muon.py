"""The optimiser for short training runs."""

from collections.abc import Callable

import keras
import tensorflow as tf

from facedi_tf.bundles.lite import Arrays
from facedi_tf.training import loop
from facedi_tf.training.cache import digest
from facedi_tf.training.config import Config


class ConvMuon(keras.optimizers.Muon):
    """Muon for convolutions too, which Keras leaves to AdamW. Output layers stay with AdamW."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) < 2 or "output" in variable.path

    def _muon_update_step(
        self, gradient: tf.Tensor, variable: keras.Variable, lr: tf.Tensor, m: keras.Variable
    ) -> None:
        self.assign(m, self.momentum * m + gradient)
        matrix = tf.reshape(gradient + self.momentum * m, (-1, variable.shape[-1]))
        update = self.lr_adjust(lr * self.zeropower_via_newtonschulz5(matrix, self.ns_steps))
        self.assign_sub(variable, tf.reshape(update, variable.shape))


def muon(rate: float, steps: int) -> ConvMuon:
    """With a short warm-up, then cosine decay over `steps`."""
    schedule = keras.optimizers.schedules.CosineDecay(0.0, steps, warmup_target=rate, warmup_steps=steps // 40 + 1)
    return ConvMuon(schedule, weight_decay=0.03, adam_weight_decay=None, momentum=0.9, ns_steps=4, global_clipnorm=5)


def fit_with_muon(
    title: str,
    network: keras.Model,
    objective: Callable,
    data: Arrays,
    plan: loop.Plan,
    rate: float,
    config: Config,
    lineage: str,
) -> loop.History:
    checkpoint = config.cache / "checkpoints" / f"{digest(lineage, title, plan, rate)}.npz"
    optimizer = muon(rate, plan.epochs * plan.steps_per_epoch)
    return loop.fit(network, objective, data, optimizer, plan, checkpoint, config.output_dir / "tensorboard" / title)
