"""A PostgreSQL server and an S3 server on the loopback address, for the tests and the timings."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import pyarrow as pa
import pyarrow.csv

HOST = "127.0.0.1"
PASSWORD = "s3cr@t/of:the-bank"
SQL_TYPES = {"double": "float8", "int64": "bigint", "string": "text", "large_string": "text"}


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(program).resolve().parent for program in found if program), None)


def has_s3_server():
    return bool(find_spec("moto") and find_spec("flask"))


@contextmanager
def postgres():
    """Gives the URL of an empty database."""
    programs, port = postgres_programs(), _free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "password").write_text(PASSWORD)
        if user:
            shutil.chown(scratch, user)
        how = {"user": user, "cwd": scratch}
        options = "-D data -U bank --pwfile password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *options.split()], check=True, capture_output=True, **how
        )
        options = f"-D data -F -h {HOST} -p {port} -c unix_socket_directories="
        ask = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]
        with _serving([programs / "postgres", *options.split()], **how) as wait_until:
            wait_until(lambda: subprocess.run(ask).returncode == 0)
            yield f"postgresql+psycopg://bank:{quote(PASSWORD, safe='')}@{HOST}:{port}/postgres"


@contextmanager
def s3():
    """Gives a client with the bucket `lake`, and points every other client at the server alone."""
    import pyarrow.fs

    port = _free_port()
    endpoint = f"http://{HOST}:{port}"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "key-of-the-bank",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    server = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)]
    with mock.patch.dict(os.environ, variables, clear=True), _serving(server) as wait_until:
        wait_until(answers)
        client = pyarrow.fs.S3FileSystem(
            region="us-east-1", endpoint_override=endpoint, allow_bucket_creation=True
        )
        client.create_dir("lake")
        yield client


def load(url, name, frame):
    """Copy a frame of numbers and text into a new table."""
    import psycopg

    rows = pa.Table.from_pandas(frame, preserve_index=False)
    columns = ", ".join(f"{field.name} {SQL_TYPES[str(field.type)]}" for field in rows.schema)
    pyarrow.csv.write_csv(rows, text := pa.BufferOutputStream())
    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        connection.execute(f"create table {name} ({columns})")
        with connection.cursor().copy(f"copy {name} from stdin (format csv, header)") as copy:
            copy.write(memoryview(text.getvalue()).cast("B"))


def _free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def _serving(command, **how):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def wait_until(is_ready):
        deadline = time.monotonic() + 120
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start: {command}")
            time.sleep(0.1)

    with subprocess.Popen(command, **quiet, **how) as server:
        try:
            yield wait_until
        finally:
            server.send_signal(signal.SIGINT)
