"""`chirpfix bench integer`."""

from pathlib import Path

import click

from chirpfix_tools.output import print_rows, progress, say

SITE_S_PER_ROOM, LONGEST_SITE_S = 2, 60  # a short run shortens the whole sites too


@click.command("integer")
@click.option("--rooms", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many to simulate.")
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
@click.option("--vectors", type=Path, metavar="FOLDER", help="Write the test vectors there, and measure nothing.")
@click.option("--tables", type=Path, metavar="FILE.h", help="Write the tables as a C header, and measure nothing.")
@click.option("--site", type=Path, help="Make the tables for this site's band and codes, not for the vectors'.")
def command(rooms: int, seed: int, vectors: Path | None, tables: Path | None, site: Path | None) -> None:
    """Measure what fixed point costs in accuracy and speed, on simulated rooms."""
    from chirpfix.site import load_site
    from chirpfix_tools.fixed_point import accuracy, busy_sites, speed
    from chirpfix_tools.fixed_point.vectors import write_tables, write_vectors

    if (site and not tables) or (tables and tables.suffix != ".h"):
        raise click.UsageError("Give --tables a name that ends in .h, such as tables.h.")
    if vectors:
        write_vectors(vectors)
    if tables and site:
        loaded = load_site(site)
        write_tables(tables, loaded.signal.band_hz, loaded.sources_by_code(None))
    elif tables:
        write_tables(tables)
    if vectors or tables:
        return
    heard: list[accuracy.Heard] = []
    with progress("Simulating rooms", rooms) as advance:
        for number in range(rooms):
            heard += accuracy.hear_room(seed, number)
            advance(1)
    seconds = min(SITE_S_PER_ROOM * rooms, LONGEST_SITE_S)
    for title, rows in {
        "Line-of-sight arrivals: integer beside float; close is a tenth of a 48 kHz sample": accuracy.agreement(heard),
        "The integer path and the full detector, beside the truth and each other": accuracy.against_truth(heard),
        "The same two on whole sites": busy_sites.busy_sites(seed, seconds),
        "How far the integer path's features are from the float path's": accuracy.feature_errors(heard),
        "Processor time for each second of sound": speed.speeds(seed, seconds),
    }.items():
        say(title)
        print_rows(rows)
