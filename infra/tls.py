"""Whom an HTTP action trusts, who it says it is, and what to say when either is refused."""

import ssl
from functools import lru_cache
from tempfile import NamedTemporaryFile

from domain.actions.ports import Tls
from domain.errors import Refused

_BROKEN_OFF = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


@lru_cache(maxsize=32)
def context(tls: Tls) -> ssl.SSLContext:
    try:
        # A bundle's comments may be in any script, and ssl takes only ASCII.
        authorities = tls.authorities.encode("ascii", "replace").decode()
        made = ssl.create_default_context(cadata=authorities or None)
    except (ssl.SSLError, ValueError):
        raise Refused("The secret for caCertificate holds no PEM certificate") from None
    if tls.authorities:
        # Python 3.13's strict checks refuse most authorities that were made by hand.
        made.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if tls.certificate:
        with NamedTemporaryFile() as file:  # ssl reads a key only from a file
            file.write(f"{tls.certificate}\n{tls.key}\n".encode())
            file.flush()
            try:
                made.load_cert_chain(file.name, password=tls.key_password)
            except (ssl.SSLError, ValueError):
                raise Refused(
                    "The secrets for clientCertificate and clientKey should hold a PEM certificate "
                    "and its own key. A locked key needs the right clientKeyPassword"
                ) from None
    return made


def refusal(error: BaseException, peer: str) -> str | None:
    """What went wrong, if it is a fault of TLS that trying again will not mend."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {peer} is not trusted: {error.verify_message.rstrip('.')}. "
            "If a private authority signed it, name that in caCertificate"
        )
    if not isinstance(error, ssl.SSLError) or isinstance(error, _BROKEN_OFF):
        return None
    reason = (getattr(error, "reason", None) or "unknown").lower().replace("_", " ")
    if "alert" in reason and any(word in reason for word in ("certificate", "ca", "handshake")):
        return f"{peer} refused the TLS connection ({reason}). Check clientCertificate"
    return None if "internal error" in reason else f"TLS with {peer} failed: {reason}"
