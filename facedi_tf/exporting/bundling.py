"""Between bundles and the Keras models that they hold."""

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.bundle import GENERATION
from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError
from facedi_tf.exporting.convert import to_tflite
from facedi_tf.exporting.quantize import quantize
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.models.thesis import ThesisModel


def keras_model(bundle: Bundle) -> CompactModel | ThesisModel:
    if bundle.kind == "thesis":
        return ThesisModel.from_arrays(bundle.settings, bundle.weights())
    if bundle.generation != GENERATION:
        raise FacediError(
            f"{bundle.folder}: is another release's compact model. Its model.tflite still runs as it is; "
            "to export or fine-tune, start from `pretrained`"
        )
    return CompactModel.from_arrays(bundle.weights())


def bundle_of(model: ThesisModel | CompactModel, arrays: Arrays) -> Bundle:
    """Built from a copy that is outside any distribution strategy, whose variables do not convert.

    It has no threshold: one set on synthetic or training people would accept real strangers.
    """
    if isinstance(model, CompactModel):
        return Bundle.of("compact", model.settings, quantize(to_tflite(model.from_arrays(arrays)), "dynamic"))
    return Bundle.of("thesis", model.settings, to_tflite(ThesisModel.from_arrays(model.settings, arrays)))
