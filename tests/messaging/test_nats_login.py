"""A .creds file, against a server that trusts only the users whom its operator has signed for."""

import json
from base64 import b32encode, urlsafe_b64encode
from binascii import crc_hqx

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from nats.aio.client import Client
from nats.errors import Error

from eneros_llm.config import ClusterSettings
from eneros_llm.messaging.nats.connecting import connect

from services import NatsServer

pytestmark = pytest.mark.cluster

CREDS = """-----BEGIN NATS USER JWT-----
{jwt}
------END NATS USER JWT------

************************* IMPORTANT *************************
NKEYs are sensitive and should be treated as secrets.

-----BEGIN USER NKEY SEED-----
{seed}
------END USER NKEY SEED------
"""


def nkey(raw):
    return b32encode(raw + crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def base64(raw):
    return urlsafe_b64encode(raw).decode().rstrip("=")


class Party:
    def __init__(self, kind):
        self.kind, self.key = kind, Ed25519PrivateKey.generate()
        letter = ord(kind[0]) - ord("a")
        self.id = nkey(bytes([letter << 3]) + self.key.public_key().public_bytes_raw())
        self.seed = nkey((18 << 11 | letter << 6).to_bytes(2) + self.key.private_bytes_raw())

    def jwt_for(self, other, **claims):
        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {
            "iss": self.id,
            "sub": other.id,
            "nats": {"type": other.kind, "version": 2} | claims,
        }
        signed = ".".join(base64(json.dumps(part).encode()) for part in (head, body))
        return f"{signed}.{base64(self.key.sign(signed.encode()))}"


class OperatorsServer(NatsServer):
    def __init__(self, account):
        super().__init__()
        operator = Party("operator")
        signed = operator.jwt_for(account, limits={"conn": -1, "subs": -1})
        settings = {"operator": operator.jwt_for(operator), "resolver": "MEMORY"}
        settings["resolver_preload"] = {account.id: signed}
        (file := self.folder / "nats.conf").write_text(json.dumps(settings, indent=1))
        self.options = [f"--config={file}"]

    def command(self):
        return [word for word in super().command() if word != "--jetstream"]


async def test_only_the_users_own_seed_logs_in(tmp_path, monkeypatch):
    account, user, file = Party("account"), Party("user"), tmp_path / "user.creds"
    jwt = account.jwt_for(user, subs=-1)
    monkeypatch.setenv("NATS_CREDS", str(file))
    with OperatorsServer(account) as server:

        async def logs_in(seed, newline="\n"):
            file.write_text(CREDS.format(jwt=jwt, seed=seed), newline=newline)
            await connect(client := Client(), ClusterSettings(bus=server.url), print, 10)
            was_connected = client.is_connected
            await client.close()
            return was_connected

        assert await logs_in(user.seed)
        assert await logs_in(user.seed, "\r\n")
        with pytest.raises(Error, match="Authorization"):
            await logs_in(Party("user").seed)
        with pytest.raises(ValueError, match="lacks a user's JWT or seed"):
            await logs_in(user.seed[:-1])
