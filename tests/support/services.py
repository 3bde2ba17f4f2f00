"""Real PostgreSQL, NATS and Chroma servers, each on a free loopback port and in a new folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

EMBEDDED_AND_SERVED = ["embedded", pytest.param("served", marks=pytest.mark.cluster)]


def program(name, package):
    """It is an error for one to be missing, so that no test is passed over in silence."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin", *debians]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return found
    raise RuntimeError(f"{name} is not installed. On Debian: apt-get install {package}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def signal_each(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Server:
    user = None
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port, self.folder, self.process = free_port(), Path(tempfile.mkdtemp()), None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (log := self.folder / "log").open("a") as out:
            self.process = subprocess.Popen(
                self.command(), stdout=out, stderr=out, cwd=self.folder, user=self.user
            )
        ends = time.monotonic() + 90
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > ends:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)

    @contextmanager
    def away(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stand, and nothing answers on them."""
        listing = ["pgrep", f"--parent={self.process.pid}"]
        children = subprocess.run(listing, capture_output=True, check=False).stdout.split()
        family = [self.process.pid, *map(int, children)]
        try:
            signal_each(family, signal.SIGSTOP)
            yield
        finally:
            signal_each(family, signal.SIGCONT)

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class PostgresServer(Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT  # as a crash: it recovers from its log when it next starts

    def __init__(self, password=None, certificate=None):
        """With a password and a certificate's file, it takes only TLS and only that password."""
        super().__init__()
        self.url = f"postgresql://eneros@127.0.0.1:{self.port}/postgres"
        self.options = ["listen_addresses=127.0.0.1", "unix_socket_directories="]
        self.initdb = ["--auth=trust"]
        if password:
            (self.folder / "password").write_text(password)
            Path(shutil.copy(certificate, pem := self.folder / "server.pem")).chmod(0o600)
            (hba := self.folder / "hba").write_text("hostssl all all 127.0.0.1/32 scram-sha-256")
            self.initdb = ["--auth=scram-sha-256", "--pwfile=password"]
            self.options += ["ssl=on", f"ssl_cert_file={pem}", f"ssl_key_file={pem}"]
            self.options += [f"hba_file={hba}"]
        for path in [self.folder, *self.folder.iterdir()] if self.user else ():
            shutil.chown(path, self.user)

    def command(self):
        postgres = Path(program("postgres", "postgresql")).resolve()
        self.probe = [
            postgres.with_name("pg_isready"),
            "-qh127.0.0.1",
            f"-p{self.port}",
            "-Ueneros",
        ]
        if not (self.folder / "data").exists():
            make = [postgres.with_name("initdb"), "-Ddata", "-Ueneros", "-EUTF8", "--no-locale"]
            options = {"cwd": self.folder, "user": self.user, "capture_output": True}
            subprocess.run([*make, "--no-sync", *self.initdb], check=True, **options)
        return [postgres, "-Ddata", f"-p{self.port}", *(f"--{each}" for each in self.options)]

    def is_ready(self):
        return subprocess.run(self.probe, check=False).returncode == 0


class NatsServer(Server):
    stop_signal = signal.SIGKILL

    def __init__(self, password=None, certificate=None):
        super().__init__()
        self.url = f"{'tls' if certificate else 'nats'}://127.0.0.1:{self.port}"
        secure = ["--user=eneros", f"--pass={password}", "--tls"]
        secure += [f"--tlscert={certificate}", f"--tlskey={certificate}"]
        self.options = secure if password else []

    def command(self):
        place = ["--addr=127.0.0.1", f"--port={self.port}", f"--store_dir={self.folder}"]
        return [program("nats-server", "nats-server"), "--jetstream", *place, *self.options]


class ChromaServer(Server):
    stop_signal = signal.SIGKILL

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        place = ["--host=127.0.0.1", f"--port={self.port}", f"--path={self.folder / 'data'}"]
        return [program("chroma", "nothing; it comes with pip's chromadb"), "run", *place]
