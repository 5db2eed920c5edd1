"""A Keras network on facedi's depth images, beside CABNet-FE: python own_network.py SCANS [PEOPLE]"""

import sys

import keras

from facedi_tf.evaluation import compare
from facedi_tf.training import train


def small_network(shape: tuple[int, ...]) -> keras.Model:
    layers = [keras.Input(shape)]
    for filters, size, stride in ((16, 6, 4), (32, 3, 2), (64, 3, 2)):
        layers += [keras.layers.Conv2D(filters, size, stride), keras.layers.BatchNormalization(momentum=0.9)]
        layers += [keras.layers.ReLU()]
    return keras.Sequential([*layers, keras.layers.Flatten(), keras.layers.Dense(128)])


mine = train(
    mode="feature_extraction",
    dataset="folder",
    manual_dir=sys.argv[1],
    network=small_network,
    descriptors=["depth"],
    rendered_people=int(sys.argv[2]) if sys.argv[2:] else 4000,
    output_dir="runs/small",
)
report = compare({"mine": mine, "CABNet-FE": "cabnet_fe"}, sys.argv[1], output="runs/compared")
print({name: figures["rank_1"] for name, figures in report["results"].items()})
