"""A real SMTP server on loopback."""

import base64
import socket
import ssl
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from urllib.parse import quote

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

USER, PASSWORD = "ci@example.com", "s3cret/#@:word"
TOKEN = "an.access.token"


@dataclass
class Mailbox:
    port: int
    password: str
    messages: list = field(default_factory=list)
    recipients: list = field(default_factory=list)
    logins: list = field(default_factory=list)
    hangs_up: bool = False

    def url(self, scheme="smtp", password=None):
        login = f"{quote(USER, safe='')}:{quote(password or self.password, safe='')}"
        return f"{scheme}://{login}@127.0.0.1:{self.port}"

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append(given.password.decode())
        right = (given.login.decode(), given.password.decode()) == (USER, self.password)
        return AuthResult(
            success=right, handled=False, message=f"535 {self.logins[-1]}" * (not right)
        )

    async def auth_XOAUTH2(self, server, arguments):
        given = await server.challenge_auth("")
        if given == f"user={USER}\1auth=Bearer {TOKEN}\1\1".encode():
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        reason = f"535 5.7.3 Token expired {base64.b64encode(given).decode()}"
        return AuthResult(success=False, handled=False, message=reason)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def mail_server(folder, monkeypatch, tls="starttls", host="127.0.0.1", password=PASSWORD, **more):
    """`tls` is "starttls", "implicit" or None. Clients trust the certificate, made for `host`."""
    issuer, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert(host).configure_cert(context)
    issuer.cert_pem.write_to_path(folder / "mail-authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "mail-authority.pem"))
    mailbox = Mailbox(free_port(), password)
    strict = tls == "starttls"
    controller = Controller(
        mailbox,
        hostname="127.0.0.1",
        port=mailbox.port,
        ready_timeout=60,
        authenticator=mailbox.authenticate,
        auth_required=strict,
        auth_require_tls=strict,
        require_starttls=strict,
        tls_context=context if strict else None,
        ssl_context=context if tls == "implicit" else None,
        **more,
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
