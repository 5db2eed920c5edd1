"""Train a model, test it, and write a report and a model bundle."""

import shlex
from typing import Any

from absl import flags

from facedi_tf import corpora
from facedi_tf.cli import absl_main
from facedi_tf.cli.console import prepare_for_training, printable
from facedi_tf.training.cabnet_recipe import recipe_for
from facedi_tf.training.config import DESCRIPTORS, MODELS, MODES, RECIPES, Config

FLAGS = flags.FlagValues()
_ours: dict[str, Any] = {"flag_values": FLAGS}
flags.DEFINE_enum("mode", "classification", MODES, "Fine-tune on the gallery, or match features as they are.", **_ours)
flags.DEFINE_enum(
    "model", None, list(MODELS), "Default: the --init bundle's, or else the thesis's for the mode.", **_ours
)
flags.DEFINE_enum("recipe", Config.recipe, list(RECIPES), "Network width, optimiser and length.", **_ours)
flags.DEFINE_string("dataset", Config.dataset, f"One of {', '.join(corpora.NAMES)}.", **_ours)
flags.DEFINE_string("manual_dir", None, "The folder that holds --dataset.", **_ours)
flags.DEFINE_string("eval_dataset", None, "Test on this dataset, and only train on --dataset.", **_ours)
flags.DEFINE_string("eval_manual_dir", None, "The folder that holds --eval_dataset.", **_ours)
flags.DEFINE_string("protocol", None, "A protocol of the tested dataset, open_set, or a CSV file of roles.", **_ours)
flags.DEFINE_integer("folds", None, "Test each of this many groups of people, after training on the others.", **_ours)
flags.DEFINE_string("output_dir", None, "Default: runs/<mode>.", **_ours)
flags.DEFINE_string(
    "cache_dir", None, "Built datasets and checkpoints; runs may share it. Default: <output_dir>/cache.", **_ours
)
flags.DEFINE_string(
    "init",
    None,
    "A bundle to start from, `pretrained` or `none`. Default: pretrained, for CABNets on real scans.",
    **_ours,
)
flags.DEFINE_string(
    "face_model",
    Config.face_model,
    "For synthetic faces: procedural, ict or ict+makehuman (downloads), or an ICT-FaceKit path.",
    **_ours,
)
flags.DEFINE_list("descriptors", None, f"Any of {', '.join(DESCRIPTORS)}. Default: all but rgb.", **_ours)
flags.DEFINE_integer("conv_layers", None, "CABNet-C's depth: 1, 2 or 3 (default).", **_ours)
flags.DEFINE_float("stretch", None, "The sigmoid descriptor's A.", **_ours)
flags.DEFINE_bool(
    "correct_pose", None, "Turn each face to the front. Default: for quick CABNets on real scans.", **_ours
)
flags.DEFINE_integer("epochs", None, "Pretraining epochs, in place of the recipe's; 0 skips it.", **_ours)
flags.DEFINE_integer("fine_tune_epochs", None, "Fine-tuning epochs, in place of the recipe's.", **_ours)
flags.DEFINE_integer("batch_size", None, "Images in a step on scans, in place of the recipe's 50.", **_ours)
flags.DEFINE_bool("bfloat16", False, "Train the thesis recipe in mixed precision, if the processor has it.", **_ours)
flags.DEFINE_integer("rendered_people", None, "Pretrain CABNets on this many newly rendered people.", **_ours)
flags.DEFINE_integer("seed", Config.seed, "For weights and batch order.", **_ours)
flags.DEFINE_string(
    "beam_options", "", "Build and preprocess datasets on Apache Beam, with these pipeline options.", **_ours
)


def _config() -> Config:
    values = FLAGS.flag_values_dict()
    values["descriptors"] = FLAGS.descriptors and tuple(name.lower() for name in FLAGS.descriptors)
    values["beam_options"] = tuple(shlex.split(FLAGS.beam_options))
    return Config.from_flags(**{name: value for name, value in values.items() if value != ""})


def _train() -> None:
    config = _config()
    for name, folder in ((config.dataset, config.manual_dir), (config.eval_dataset, config.eval_manual_dir)):
        if name:  # a wrong folder is reported before TensorFlow's slow import
            corpora.open_corpus(name, folder)
    if config.model.startswith("cabnet"):
        recipe_for(config)

    prepare_for_training()
    from facedi_tf.evaluation.report import as_lines
    from facedi_tf.training.run import train_and_evaluate

    if report := train_and_evaluate(config):
        print(*map(printable, as_lines(report)), f"Report: {config.output_dir / 'report.html'}", sep="\n")


def main() -> None:
    absl_main.run(_train, FLAGS, __doc__)
