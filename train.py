"""Train and evaluate a model: `python train.py --mode=classification`. See `--help`."""

from facedi_tf.cli.train import main

if __name__ == "__main__":
    main()
