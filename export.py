"""Export a model bundle: `python export.py --model_dir=runs/classification`. See `--help`."""

from facedi_tf.cli.export import main

if __name__ == "__main__":
    main()
