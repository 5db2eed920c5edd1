"""Three doors in processes of their own, under random changes, kills, cuts and crashes of their database."""

import logging
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import numpy as np
import psycopg

from facedi_tf import FacediError, Gallery
from facedi_tf.door import Recorder
from facedi_tf.door.sync import Sync
from facedi_tf.recognition.gallery.people import Entry, new_key
from facedi_tf.recognition.scoring import Observation
from facedi_tf.recognition.scoring.evidence import unit
from tests.doors import PROCESSES, Cable, bytes_in, eventually, visit

_FACES = unit(np.random.default_rng(0).standard_normal((12, 128), np.float32))
_ODDS = {"enrol": 30, "rename": 10, "remove": 12, "remove a scan": 5, "come by": 25}
_ODDS |= {"kill": 5, "cut": 5, "mend": 7, "crash": 1}


def accounts(gallery):
    """What must be the same at every door."""
    with gallery.searching() as search:
        people = map(search.tables.people.get, search.tables.people.everyone())
        return {each.keys: (each.name, {entry.key for entry in each.entries}) for each in people}


def rows_in(url):
    with psycopg.connect(url) as db:
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'facedi'").fetchall()
        return "\n".join(row for (name,) in tables for (row,) in db.execute(f"SELECT t::text FROM facedi.{name} t"))


def _door(path, url, orders, told):
    logging.disable()
    with Gallery.open(path) as gallery, Sync(gallery, url, path.parent.name), Recorder(gallery, told.send) as recorder:
        while True:
            action, seed = orders.recv()
            orders.send(_act(gallery, recorder, action, np.random.default_rng(seed)))


def _act(gallery, recorder, action, rng):
    """Returns the keys that it enrolled or removed. There are few names, so doors often give one twice."""
    name, new_name = (f"<name {number}>" for number in rng.integers(len(_FACES), size=2))
    if action == "enrol":
        face = _FACES[int(name[6:-1]) if rng.random() < 0.8 else rng.integers(len(_FACES))]
        entry = Entry(Observation(unit(face + 0.4 * unit(rng.standard_normal(128, np.float32)))), new_key())
        with gallery.searching(write=True) as search:
            search.tables.people.enrol(name, [entry])
        return [entry.key]
    name = str(rng.choice(gallery.names() or [name]))
    if action == "come by":
        recorder.add(visit(name, f"{name}/frame.png") if rng.random() < 0.8 else visit(None, "frame.png"))
    with suppress(FacediError):  # another door may have got there first
        if action == "rename":
            gallery.rename(name, new_name)
        elif action == "remove a scan":
            gallery.remove_scan(gallery.scans(name)[0].id)
        elif action == "remove":
            with gallery.searching(write=True) as search:
                if person := search.tables.people.find(name):
                    search.tables.people.remove(person.key)
                    return list(person.keys)
    return []


class Door:
    def __init__(self, folder, server):
        folder.mkdir()
        self.gallery, self.cable, self.told = Gallery.open(folder / "people.db"), Cable(server.port), []
        self._url = server.url.replace(str(server.port), str(self.cable.port))
        self.start()

    def start(self):
        (self._orders, theirs), (self._told, telling) = PROCESSES.Pipe(), PROCESSES.Pipe(duplex=False)
        self._process = PROCESSES.Process(target=_door, args=(self.gallery.path, self._url, theirs, telling))
        self._process.start()
        theirs.close()
        telling.close()

    def do(self, action, seed=0):
        self._orders.send((action, seed))
        answer = self._orders.recv()
        while self._told.poll():
            self.told.append(self._told.recv().key)
        return answer

    def kill(self):
        self._process.kill()
        self._process.join()
        with suppress(EOFError):
            while True:
                self.told.append(self._told.recv().key)

    def close(self):
        self.kill()
        self.cable.close()
        self.gallery.close()


def three_doors(folder, server, stack):
    return [stack.enter_context(closing(Door(folder / name, server))) for name in ("front", "back", "side")]


def delays(folder, server, count):
    """Seconds from an enrolment or a removal at one door until both of the others have it."""
    with ExitStack() as stack:
        doors, seconds = three_doors(folder, server, stack), []
        for door in doors:
            door.do("nothing")
        for number in range(count):
            door = doors[number % 3]
            assert door.do("remove" if number % 2 else "enrol", number)
            wanted = door.gallery.names()
            seconds.append(eventually(lambda: all(each.gallery.names() == wanted for each in doors)))  # noqa: B023
    return seconds


def run(folder, server, seed, steps):
    """Asserts that all ends well, and returns how often each thing was done."""
    rng, done, keys = np.random.default_rng(seed), Counter(), {"enrol": set(), "remove": set()}
    actions = rng.choice(list(_ODDS), steps, p=np.divide(list(_ODDS.values()), sum(_ODDS.values()))).tolist()
    actions[steps // 2] = "crash"
    with ExitStack() as stack:
        doors = three_doors(folder, server, stack)
        for action in actions:
            door, done[action] = doors[rng.integers(3)], done[action] + 1
            time.sleep(rng.exponential(0.03))
            if action == "kill":
                door.kill()
                door.start()
            elif action == "cut":
                door.cable.cut()
            elif action == "mend":
                door.cable.is_cut = False
            elif action == "crash":
                server.crash()
            else:
                keys.get(action, set()).update(door.do(action, int(rng.integers(1 << 32))))
        for door in doors:
            door.cable.is_cut = False

        def is_settled():
            with psycopg.connect(server.url) as db:
                collected = db.execute("SELECT key::text FROM facedi.visits").fetchall()
            stored = [(each.key,) for door in doors for each in door.gallery.visits()]
            first, *others = (accounts(door.gallery) for door in doors)
            return sorted(collected) == sorted(stored) and others == [first, first]

        eventually(lambda: is_settled() and not time.sleep(1.5) and is_settled(), 90)
        _check(doors, server, keys["enrol"], keys["remove"])
        done["visits"] = sum(len(door.gallery.visits()) for door in doors)
    return done


def _check(doors, server, enrolled, removed):
    final = accounts(doors[0].gallery)
    names = [name for name, _ in final.values() if name]
    assert len(set(names)) == len(names) and enrolled <= set().union(*final)
    assert all(name is None for keys, (name, _) in final.items() if keys & removed)
    for door in doors:
        door.kill()
        assert len(set(door.told)) == len(door.told) and set(door.told) <= {each.key for each in door.gallery.visits()}
    with Gallery.open(doors[0].gallery.path.parent.with_name("new.db")) as newcomer:
        newcomer.sync(server.url)
        assert accounts(newcomer) == final
        for name in names:
            newcomer.remove(name)
        newcomer.sync(server.url)
    for door in doors:
        door.gallery.sync(server.url)
        assert b"<name" not in bytes_in(door.gallery.path.parent)
    assert "<name" not in rows_in(server.url)
