"""Taking in people as another gallery has them, from its file or through PostgreSQL."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from facedi_tf.errors import FacediError, listed
from facedi_tf.recognition.gallery import derived
from facedi_tf.recognition.gallery.enrolment import can_join, weigh
from facedi_tf.recognition.gallery.people import People, Person
from facedi_tf.recognition.gallery.search import Search


@dataclass(frozen=True)
class Merge:
    people: int  # who are new to the gallery
    stored: int
    repeated: int
    already_enrolled_as: dict[str, str]  # if forced: a name in the other gallery -> this one's for the same face
    left_out: int = 0  # people of the other gallery who have been removed from this one
    removed: int = 0  # people of this gallery who have been removed from the other


def accounts_of(people: People, theirs: Person) -> list[Person]:
    """Whoever here is the same person, by their keys. Another door may have joined two of ours."""
    return [people.get(key) for key in sorted(set(people.owners(theirs.keys).values()))]


def is_removed(people: People, theirs: Person) -> bool:
    return theirs.name is None or any(people.name(key) is None for key in people.owners(theirs.keys).values())


def is_same_account(one: Person, other: Person) -> bool:
    def summary(person: Person) -> object:
        return person.keys, person.name, person.renames, {entry.key for entry in person.entries}

    return summary(one) == summary(other)


def absorb(people: People, theirs: Person) -> None:
    if is_removed(people, theirs):  # which reads no scans, so that damage cannot hold up a removal
        owners = sorted(set(people.owners(theirs.keys).values()))
        return people.save(Person([*owners, theirs.key][0], theirs.keys.union(*map(people.keys, owners))))
    ours = accounts_of(people, theirs)
    person = Person.joined(*ours, theirs) if ours else theirs
    if len(ours) != 1 or not is_same_account(person, ours[0]):
        people.save(person)


def join_namesakes(search: Search, names: Iterable[str | None]) -> list[list[Person]]:
    """Join those who share a name and a face. Returns each group that is left sharing a name alone."""
    people, clashes = search.tables.people, []
    for name in dict.fromkeys(filter(None, names)):
        if len(keys := people.named(name)) < 2:
            continue
        distinct: list[Person] = []
        for person in map(people.get, keys):
            match = next((one for one in distinct if can_join(search.comparator, one.entries, person.entries)), None)
            if match is not None:
                people.save(match.joined(person))
                distinct = [people.get(one.key) for one in distinct]
            else:
                distinct.append(person)
        clashes += [distinct] * (len(distinct) > 1)
    return clashes


def merge(search: Search, source: Path, incoming: Sequence[Person], force: bool) -> Merge:
    tables, people = search.tables, search.tables.people
    live = [person for person in incoming if not is_removed(people, person)]
    newcomers = [person for person in live if not people.owners(person.keys)]
    left_out = sum(person.name is not None for person in incoming) - len(live)

    # Removals come first, then those whom both galleries know: either can free a name for a newcomer.
    enrolled = tables.state.people
    for person in (person for person in incoming if is_removed(people, person)):
        absorb(people, person)
    derived.update(tables)
    removed = enrolled - tables.state.people
    last_scan = tables.db.execute("SELECT coalesce(max(id), 0) FROM scans").fetchone()
    for person in (person for person in live if people.owners(person.keys)):
        absorb(people, person)
    objections, doubles = [], {}
    for first, *others in join_namesakes(search, (person.name for person in live)):
        objections.append(f"{first.name!r} has another face here")
        people.save(first.joined(*others))
    derived.update(tables)

    enrolled, additions = tables.state.people, []
    for person in newcomers:
        assert person.name is not None
        outcome, namesake = weigh(search, person.name, person.entries)[1], people.find(person.name)
        additions.append(namesake.joined(person) if namesake else person)
        if outcome.weak_match:
            objections.append(f"{person.name!r} has another face here")
        elif outcome.already_enrolled_as:
            doubles[person.name] = outcome.already_enrolled_as
            objections.append(f"{person.name!r} is enrolled here as {outcome.already_enrolled_as!r}")
    if objections and not force:
        raise FacediError(
            f"{source}: nothing was merged, as names and faces do not match between the galleries: "
            f"{listed(objections)}; rename them in one, or force it"
        )
    for person in additions:
        people.save(person)
    derived.update(tables)
    (stored,) = tables.db.execute("SELECT count(person) FROM scans WHERE id > ?", last_scan).fetchone()
    offered = sum(len(person.entries) for person in live)
    return Merge(tables.state.people - enrolled, stored, offered - stored, doubles, left_out, removed)
