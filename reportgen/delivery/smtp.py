"""Handing a message to a mail server. The password is never shown, nor sent in the clear."""

import base64
import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from urllib.parse import unquote, urlsplit

from reportgen.errors import InputError, ReportgenError
from reportgen.render.brief import one_line

URL_VARIABLE = "REPORTGEN_SMTP_URL"

_TIMEOUT_SECONDS = 60
_FORM = "smtp://USER:PASSWORD@HOST:587 (STARTTLS) or smtps://USER:PASSWORD@HOST:465"


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    implicit_tls: bool
    user: str = ""
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_server(url: str | None) -> Server:
    """No message repeats the URL: in a malformed one, any part may be the password."""
    if not url:
        raise InputError(
            f"{URL_VARIABLE} is not set. Set it to {_FORM}, or write a draft with --eml FILE."
        )
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        leftovers = parts.path.strip("/") or parts.query or parts.fragment
        whole_login = bool(parts.username) == bool(parts.password)
        if parts.scheme in ("smtp", "smtps") and parts.hostname and whole_login and not leftovers:
            implicit_tls = parts.scheme == "smtps"
            usual_port = 465 if implicit_tls else 587 if parts.username else 25
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            host = parts.hostname.encode("idna").decode()
            return Server(host, parts.port or usual_port, implicit_tls, user, password)
    raise InputError(
        f"{URL_VARIABLE} is not of the form {_FORM}. In the user and password, "
        "percent-encode / ? # % [ and ], such as %2F for /."
    )


def deliver(message: EmailMessage, server: Server) -> bool:
    """Send to every recipient, or raise. Returns whether the connection was encrypted."""
    recipients = [address.addr_spec for address in message["To"].addresses]
    try:
        with closing(_connect(server)) as session:
            encrypted = _secure(session, server)
            if server.user:
                _log_in(session, server)
            refused = session.send_message(message, to_addrs=recipients)
            with suppress(OSError):  # the message is accepted, whatever happens to the goodbye
                session.quit()
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(error.recipients, [], server) from None
    except OSError as error:
        raise ReportgenError(f"The report was not sent: {_explain(error, server)}") from None
    if refused:
        raise _refusal(refused, [each for each in recipients if each not in refused], server)
    return encrypted


def _connect(server: Server) -> smtplib.SMTP:
    if server.implicit_tls:
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(server.host, server.port, timeout=_TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(server.host, server.port, timeout=_TIMEOUT_SECONDS)


def _secure(session: smtplib.SMTP, server: Server) -> bool:
    session.ehlo_or_helo_if_needed()
    if server.implicit_tls:
        return True
    if session.has_extn("starttls"):
        session.starttls(context=ssl.create_default_context())
        session.ehlo_or_helo_if_needed()
        return True
    if server.user:
        raise ReportgenError(
            f"The report was not sent: {server} offers no STARTTLS, so the password would travel "
            f"in the clear. In {URL_VARIABLE}, use the server's TLS port, usually 587 or smtps://."
        )
    return False


def _log_in(session: smtplib.SMTP, server: Server) -> None:
    if (server.user + server.password).isascii():
        session.login(server.user, server.password)
        return
    # smtplib takes ASCII only, though RFC 4616 has the PLAIN mechanism carry UTF-8.
    token = base64.b64encode(f"\0{server.user}\0{server.password}".encode()).decode()
    code, reply = session.docmd("AUTH", f"PLAIN {token}")
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _explain(error: OSError, server: Server) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"the certificate of {server} is not trusted ({error.verify_message}). "
                "For a private authority, set SSL_CERT_FILE to its certificate."
            )
        case ssl.SSLError():
            return (
                f"TLS with {server} failed ({error.reason}). Port 587 takes smtp://, not smtps://."
            )
        case smtplib.SMTPAuthenticationError():  # its reply may quote the credentials
            return f"{server} refused the login ({error.smtp_code}). Check {URL_VARIABLE}."
        case smtplib.SMTPSenderRefused():
            reply = _reply(error.smtp_code, error.smtp_error, server)
            return f"{server} refused mail from {error.sender} ({reply})."
        case smtplib.SMTPResponseException():
            return f"{server} answered {_reply(error.smtp_code, error.smtp_error, server)}."
    cause = str(error.strerror or error).rstrip(".")
    return f"the connection to {server} failed ({cause}). Check {URL_VARIABLE}."


def _refusal(
    refused: dict[str, tuple[int, bytes]], accepted: list[str], server: Server
) -> ReportgenError:
    names = ", ".join(f"{who} ({_reply(*reply, server)})" for who, reply in refused.items())
    rest = f"It was sent to {', '.join(accepted)}." if accepted else "It was sent to nobody."
    return ReportgenError(f"{server} refused the report for {names}. {rest}")


def _reply(code: int, text: bytes | str, server: Server) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return one_line(f"{code} {words.replace(server.password, '***') if server.password else words}")
