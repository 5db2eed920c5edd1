"""Gallery format 3: its tables, and reading and writing those that are made from `people`'s record for searching.

Whatever decides a name has a checksum.

When SQLite moves a row to another page it leaves a copy behind, which `secure_delete` never visits. So a row that holds
anything personal is only ever appended, overwritten at the same size, or emptied, none of which moves any row; and its
table is only ever cleared whole. A removal then leaves nothing, without rewriting the file.
"""

import io
import json
import sqlite3
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import numpy as np

from facedi_tf import sqlite
from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.people import People, checksum_of, intact
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.impostors import Fit, Impostors

FORMAT = sqlite.Format("gallery", int.from_bytes(b"FCDI"), version=3)
_LARGEST_MODEL_COPY = 64 << 20
_SCHEMA = (
    "CREATE TABLE state (content TEXT NOT NULL, block_checksums BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE people (key INTEGER PRIMARY KEY, name_id INTEGER, bucket INTEGER, renames INTEGER DEFAULT 0,"
    " scans INTEGER DEFAULT 0, place INTEGER, is_fitted INTEGER DEFAULT 0)",
    "CREATE INDEX people_by_bucket ON people (bucket)",
    "CREATE TABLE keys (key INTEGER PRIMARY KEY, person INTEGER NOT NULL)",
    "CREATE INDEX keys_by_person ON keys (person)",
    "CREATE TABLE changes (id INTEGER PRIMARY KEY, time TEXT, who TEXT, action TEXT, person INTEGER)",
    # These hold what is personal.
    "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT, checksum BLOB)",
    "CREATE TABLE scans (id INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER, person INTEGER, embedding BLOB, pose BLOB,"
    " checksum BLOB, enrolled TEXT, file TEXT, crop BLOB)",
    "CREATE INDEX scans_by_person ON scans (person)",
    "CREATE TABLE templates (place INTEGER PRIMARY KEY, person INTEGER, template BLOB, checksum BLOB)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, codes BLOB NOT NULL)",
    "CREATE TABLE adaptation (content BLOB NOT NULL)",
)


@dataclass
class State:
    fingerprint: str
    calibration: Calibration  # the last that was given
    keep_scans: bool
    false_match_rate: float | None = None  # in place of the calibration's own
    people: int = 0  # their places count from 0, with no gaps
    scans: int = 0
    unlearned: int = 0  # people who have been added or changed since the adaptation was fitted
    damaged_scans: list[int] = field(default_factory=list)
    adaptation_checksum: int = 0
    block_checksums: list[int] = field(default_factory=list)
    synced: list | None = None  # how far it has been shared with other doors


class Tables:
    """A gallery's content, for the length of one transaction."""

    def __init__(self, db: sqlite3.Connection, path: Path, state: State | None = None) -> None:
        self.db, self.path, self.people = db, path, People(db, path)
        self.state = state or read_state(db, path)

    def damaged(self, part: str) -> FacediError:
        return FacediError(f"{self.path}: {part} is damaged; restore the file from a backup")

    def save_state(self) -> None:
        content = vars(self.state) | {"calibration": asdict(self.state.calibration)}
        blocks = np.array(content.pop("block_checksums"), "<u4").tobytes()
        text = json.dumps(content)
        values = text, blocks, zlib.crc32(text.encode() + blocks)
        self.db.execute("REPLACE INTO state (rowid, content, block_checksums, checksum) VALUES (1, ?, ?, ?)", values)

    def bundle(self, with_model: bool = True) -> Bundle:
        """The model that made the embeddings, with the calibration that it came with."""
        bundle = read_bundle(self.db, self.path, with_model)
        if bundle.fingerprint != self.state.fingerprint:
            raise self.damaged("the model's fingerprint")
        return bundle

    def save_bundle(self, bundle: Bundle) -> None:
        copy = bundle.tflite if len(bundle.tflite or b"") <= _LARGEST_MODEL_COPY else None
        self.db.execute("CREATE TABLE IF NOT EXISTS model (manifest TEXT NOT NULL, tflite BLOB)")
        self.db.execute("DELETE FROM model")
        self.db.execute("INSERT INTO model VALUES (?, ?)", (bundle.manifest, copy))

    def place_of(self, person: int) -> int | None:
        return (self.db.execute("SELECT place FROM people WHERE key = ?", (person,)).fetchone() or [None])[0]

    def templates(self, places: Sequence[int]) -> tuple[list[int], np.ndarray]:
        """Whose they are, and a row for each."""
        query = "SELECT person, template, checksum FROM templates WHERE place"
        if isinstance(places, range):
            rows = self.db.execute(f"{query} >= ? AND place < ? ORDER BY place", (places.start, places.stop)).fetchall()
        else:
            rows = [row for place in places for row in self.db.execute(f"{query} = ?", (place,))]
        if len(rows) != len(places) or not all(intact(*row) for row in rows):
            raise self.damaged("a person's embedding")
        templates = np.frombuffer(b"".join(row[1] for row in rows), "<f4").reshape(len(rows), -1)
        return [row[0] for row in rows], templates

    def save_template(self, place: int, person: int, template: np.ndarray) -> None:
        vector = template.astype("<f4").tobytes()
        overwrite = "person = excluded.person, template = excluded.template, checksum = excluded.checksum"
        values = place, person, vector, checksum_of(person, vector)
        self.db.execute(f"INSERT INTO templates VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET {overwrite}", values)

    def block(self, number: int) -> np.ndarray:
        row = self.db.execute("SELECT CAST(codes AS BLOB) FROM blocks WHERE id = ?", (number,)).fetchone()
        if row is None or zlib.crc32(row[0] or b"") != self.state.block_checksums[number]:
            raise self.damaged("the search index")
        return np.frombuffer(row[0], np.int8)

    def save_block(self, number: int, codes: np.ndarray) -> None:
        overwrite = "ON CONFLICT DO UPDATE SET codes = excluded.codes"
        self.db.execute(f"INSERT INTO blocks VALUES (?, ?) {overwrite}", (number, codes.tobytes()))
        self.state.block_checksums[number : number + 1] = [zlib.crc32(codes.tobytes())]

    def fit(self) -> Fit:
        row = self.db.execute("SELECT CAST(content AS BLOB) FROM adaptation").fetchone()
        if row is None or zlib.crc32(row[0] or b"") != self.state.adaptation_checksum:
            raise self.damaged("the adaptation")
        stream = io.BytesIO(row[0])
        content = json.loads(stream.readline())
        arrays = {name: np.load(stream) for name in content.pop("arrays")}
        adaptation, impostors = Adaptation(**arrays, **content.pop("adaptation")), Impostors(**content.pop("impostors"))
        return Fit(adaptation, impostors, **content)

    def save_fit(self, fit: Fit) -> None:
        """As a line of JSON, and then the arrays that it names in NumPy's own format."""
        content = asdict(fit)
        names = [part.name for part in fields(Adaptation) if part.type is np.ndarray]
        arrays = [content["adaptation"].pop(name) for name in names]
        stream = io.BytesIO()
        stream.write(json.dumps(content | {"arrays": names}).encode() + b"\n")
        for array in arrays:
            np.save(stream, array)
        self.db.execute("INSERT INTO adaptation VALUES (?)", (stream.getvalue(),))
        self.state.adaptation_checksum = zlib.crc32(stream.getvalue())


def create_tables(db: sqlite3.Connection, path: Path, state: State) -> Tables:
    """All but `model`, which is the same in every format."""
    FORMAT.create(db, _SCHEMA)
    tables = Tables(db, path, state)
    tables.save_state()
    return tables


def read_state(db: sqlite3.Connection, path: Path) -> State:
    query = "SELECT CAST(content AS BLOB), CAST(block_checksums AS BLOB), checksum FROM state"
    text, blocks, checksum = db.execute(query).fetchone() or (None, None, None)
    if text is None or blocks is None or zlib.crc32(text + blocks) != checksum:
        raise FacediError(f"{path}: the threshold or another setting is damaged; restore the file from a backup")
    content = json.loads(text)
    content |= {"calibration": Calibration(**content["calibration"])}
    return State(**content, block_checksums=np.frombuffer(blocks, "<u4").tolist())


def read_bundle(db: sqlite3.Connection, path: Path, with_model: bool = True) -> Bundle:
    model = "CAST(tflite AS BLOB)" if with_model else "NULL"
    manifest, tflite = db.execute(f"SELECT CAST(manifest AS BLOB), {model} FROM model").fetchone() or (b"", None)
    return Bundle.parse(manifest, tflite, path)
