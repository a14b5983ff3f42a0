"""Loading Sakila's tables into a PostgreSQL of its own, which enforces every key, length and type."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

UPDATED = "last_update timestamp NOT NULL"
PERSON = "first_name varchar(45) NOT NULL, last_name varchar(45) NOT NULL"
COLUMNS = {
    "actor": f"actor_id integer PRIMARY KEY, {PERSON}, {UPDATED}",
    "country": f"country_id integer PRIMARY KEY, country varchar(50) NOT NULL, {UPDATED}",
    "city": f"city_id integer PRIMARY KEY, city varchar(50) NOT NULL, country_id smallint NOT NULL, {UPDATED}",
    "address": f"""address_id integer PRIMARY KEY, address varchar(50) NOT NULL, address2 varchar(50),
        district varchar(20) NOT NULL, city_id smallint NOT NULL, postal_code varchar(10), phone varchar(20) NOT NULL,
        {UPDATED}""",
    "category": f"category_id integer PRIMARY KEY, name varchar(25) NOT NULL, {UPDATED}",
    "language": f"language_id integer PRIMARY KEY, name char(20) NOT NULL, {UPDATED}",
    "film": f"""film_id integer PRIMARY KEY, title varchar(255) NOT NULL, description text,
        release_year integer CHECK (release_year BETWEEN 1901 AND 2155), language_id smallint NOT NULL,
        original_language_id smallint, rental_duration smallint NOT NULL, rental_rate numeric(4, 2) NOT NULL,
        length smallint, replacement_cost numeric(5, 2) NOT NULL,
        rating text CHECK (rating IN ('G', 'PG', 'PG-13', 'R', 'NC-17')), {UPDATED}, special_features text[]""",
    "film_actor": f"actor_id smallint, film_id smallint, {UPDATED}, PRIMARY KEY (actor_id, film_id)",
    "film_category": f"film_id smallint, category_id smallint, {UPDATED}, PRIMARY KEY (film_id, category_id)",
    "store": f"""store_id integer PRIMARY KEY, manager_staff_id smallint NOT NULL UNIQUE, address_id smallint NOT NULL,
        {UPDATED}""",
    "staff": f"""staff_id integer PRIMARY KEY, {PERSON}, address_id smallint NOT NULL, email varchar(50),
        store_id smallint NOT NULL, active boolean NOT NULL, username varchar(16) NOT NULL, {UPDATED}""",
    "customer": f"""customer_id integer PRIMARY KEY, store_id smallint NOT NULL, {PERSON}, email varchar(50),
        address_id smallint NOT NULL, activebool boolean NOT NULL, create_date date NOT NULL, last_update timestamp,
        active integer""",
    "inventory": f"inventory_id integer PRIMARY KEY, film_id smallint NOT NULL, store_id smallint NOT NULL, {UPDATED}",
    "rental": f"""rental_id integer PRIMARY KEY, rental_date timestamp NOT NULL, inventory_id integer NOT NULL,
        customer_id smallint NOT NULL, return_date timestamp, staff_id smallint NOT NULL, {UPDATED},
        UNIQUE (rental_date, inventory_id, customer_id)""",
    "payment": """payment_id integer PRIMARY KEY, customer_id smallint NOT NULL, staff_id smallint NOT NULL,
        rental_id integer NOT NULL, amount numeric(5, 2) NOT NULL, payment_date timestamp NOT NULL""",
}
# Every real row has one space in these, which the CSV reader takes for an empty cell. They are loaded as empty text.
BLANK_COLUMNS = {"address": "district, phone"}


def foreign_keys():
    """A column X_id points to the table X."""
    for table, columns in COLUMNS.items():
        for name in dict.fromkeys(each.split()[0] for each in columns.split(",")):
            parent = name.removesuffix("_id").rpartition("_")[2]
            if name.endswith("_id") and parent != table:
                yield f"ALTER TABLE {table} ADD FOREIGN KEY ({name}) REFERENCES {parent};"


@contextlib.contextmanager
def postgresql():
    """A new server that listens only in a private folder. This gives a function that runs a script in it."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*command):
            subprocess.run(
                [programs / command[0], *command[1:], "-D", f"{folder}/data"],
                user=user,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        def run(script):
            command = [
                programs / "psql",
                "-h",
                folder,
                "-U",
                "bench",
                "-d",
                "postgres",
                "-qAt",
                "-v",
                "ON_ERROR_STOP=1",
            ]
            return subprocess.run(command, input=script, text=True, check=True, stdout=subprocess.PIPE).stdout

        control("initdb", "-U", "bench", "--auth=trust", "--no-sync")
        control("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses=''")
        try:
            yield run
        finally:
            control("pg_ctl", "stop", "-m", "fast")


def loading_script(folder):
    """The foreign keys come last, since two of them form a cycle. Adding one checks every row."""
    script = [f"CREATE TABLE {table} ({columns});" for table, columns in COLUMNS.items()]
    for table in COLUMNS:
        as_text = f", FORCE_NOT_NULL ({BLANK_COLUMNS[table]})" if table in BLANK_COLUMNS else ""
        script.append(rf"\copy {table} FROM '{folder}/{table}.csv' WITH (FORMAT csv, HEADER match{as_text})")
    counts = " + ".join(f"(SELECT count(*) FROM {table})" for table in COLUMNS)
    return "\n".join([*script, *foreign_keys(), f"SELECT {counts};"])


def load_into_postgresql(folder):
    """How many rows and tables were loaded from a folder of CSV files. It raises if any row is refused."""
    with postgresql() as run:
        return int(run(loading_script(folder))), len(COLUMNS)
