"""E-mail over SMTP."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from html import escape

from trueup.core.messages import Delivery, Message, SendError, one_line
from trueup.features.notifications.settings import Email

TIMEOUT = 20.0


def send(settings: Email, password: str, delivery: Delivery) -> None:
    mail, server = _compose(settings, delivery), "{}:{}".format(*settings.address)
    try:
        _transmit(settings, password, mail)
    except smtplib.SMTPRecipientsRefused as error:
        [(code, reply)] = error.recipients.values()
        raise SendError(
            f"{server} refused {delivery.recipient}: {_reply(code, reply, password)}. "
            "Check the address, and that the server relays to it.",
            permanent=code >= 500,
            alone=code != 421,
        ) from None
    except smtplib.SMTPAuthenticationError as error:  # its reply may quote the login
        raise SendError(
            f"{server} refused the login ({error.smtp_code}). "
            f"Check `username` and {settings.password_env}.",
            permanent=error.smtp_code >= 500,
        ) from None
    except smtplib.SMTPResponseException as error:
        raise SendError(
            f"{server} answered {_reply(error.smtp_code, error.smtp_error, password)}. "
            "Check `from` and the login, or ask whoever runs the server.",
            permanent=error.smtp_code >= 500,
        ) from None
    except smtplib.SMTPNotSupportedError as error:
        raise SendError(
            f"{server}: {error} Check `port`, `security` and the login.", permanent=True
        ) from None
    except ssl.SSLCertVerificationError as error:
        raise SendError(
            f"The certificate of {server} is not trusted: {error.verify_message}. "
            "Check `host`, or name your authority's certificate in SSL_CERT_FILE."
        ) from None
    except OSError as error:
        raise SendError(
            f"Cannot talk to {server}: {one_line(str(error))}. Check `host`, `port` and `security`."
        ) from None
    except UnicodeError:
        raise SendError(
            "The host is malformed, or the login is not ASCII. Correct it.", permanent=True
        ) from None


def _transmit(settings: Email, password: str, mail: EmailMessage) -> None:
    # smtplib's own context checks no certificate.
    if settings.security == "tls":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(
            *settings.address, timeout=TIMEOUT, context=ssl.create_default_context()
        )
    else:
        smtp = smtplib.SMTP(*settings.address, timeout=TIMEOUT)
    with closing(smtp):
        if settings.security == "starttls":
            smtp.starttls(context=ssl.create_default_context())
        if settings.username:
            smtp.login(settings.username, password)
        smtp.send_message(mail)
        with suppress(OSError):  # the mail has been taken, and must not be sent again
            smtp.quit()


def _reply(code: int, reply: bytes | str, password: str) -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return one_line(f"{code} {text.replace(password, '***') if password else text}").rstrip(".")


def _compose(settings: Email, delivery: Delivery) -> EmailMessage:
    mail, message = EmailMessage(), delivery.message
    mail["From"] = sender = _address(settings.sender, "trueup")
    mail["To"] = _address(delivery.recipient or "")
    # Python decodes =?...?= in a header, which can hide a line break and so another header.
    mail["Subject"] = message.title.replace("=?", "= ?")
    mail["Date"] = delivery.created_at
    host = sender.domain if sender.domain.isascii() else "trueup.invalid"
    mail["Message-ID"] = f"<{delivery.key}@{host}>"
    if delivery.thread != delivery.key:
        mail["In-Reply-To"] = mail["References"] = f"<{delivery.thread}@{host}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(f"{message.headline}\n{message.body}", cte="quoted-printable")
    mail.add_alternative(_html(message), subtype="html", cte="quoted-printable")
    return mail


def _address(text: str, name: str = "") -> Address:
    with suppress(ValueError, IndexError, MessageError):
        address = Address(name, addr_spec=text)
        if address.addr_spec == text and "=?" not in text:
            return address
    raise SendError(
        f"{text!r} is not an address that trueup can mail. Correct it.", permanent=True, alone=True
    )


def _html(message: Message) -> str:
    action = escape(message.action)
    if message.link:
        look = "display:inline-block;padding:12px 20px;background:#1f4fd1;color:#fff"
        action = f'<a href="{escape(message.link)}" style="{look}">{action}</a>'
    sections = "\n".join(
        f"<p><b>{escape(section.label)}</b><br>{'<br>'.join(map(escape, section.lines))}</p>"
        for section in message.sections
    )
    return f"""<!doctype html>
<html lang="en"><head><meta name="viewport" content="width=device-width"></head>
<body style="font:16px/1.4 sans-serif;max-width:40em;overflow-wrap:anywhere">
<h1 style="font-size:20px">{escape(message.headline)}</h1>
<p>{escape(message.summary)}</p>
{sections}
<p>{action}</p>
<p style="font-size:13px">{escape(message.footer)}</p>
</body></html>"""
