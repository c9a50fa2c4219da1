"""TLS and SASL settings, checked before any connection is made."""

import importlib.util
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings

EXTRAS = {"AWS_MSK_IAM": ("botocore", "msk"), "GSSAPI": ("gssapi", "gssapi")}  # A mechanism's module, and its extra.


def security_config(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    """kafka-python's settings for them. Raises `SettingError`."""
    protocol = settings.security_protocol
    config: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        config["ssl_context"] = _tls_context(settings, options)
    elif settings.ssl_cafile or settings.ssl_certfile or settings.ssl_keyfile:
        raise SettingError("the --ssl-* settings need --security-protocol SSL or SASL_SSL")
    if protocol.startswith("SASL"):
        config |= _sasl(settings, options)
    elif settings.sasl_mechanism or settings.sasl_username or settings.sasl_password:
        raise SettingError("the --sasl-* settings need --security-protocol SASL_SSL or SASL_PLAINTEXT")
    return config


def _sasl(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    mechanism = settings.sasl_mechanism
    if not mechanism:
        raise SettingError(f"--security-protocol {settings.security_protocol} needs --sasl-mechanism")
    if mechanism.startswith(("PLAIN", "SCRAM")) and not (settings.sasl_username and settings.sasl_password):
        raise SettingError(f"--sasl-mechanism {mechanism} needs --sasl-username and --sasl-password")
    if mechanism == "OAUTHBEARER" and "sasl_oauth_token_provider" not in options:
        raise SettingError("--sasl-mechanism OAUTHBEARER needs --kafka-option sasl_oauth_token_provider=MODULE:CLASS")
    module, extra = EXTRAS.get(mechanism, ("", ""))
    if module and not importlib.util.find_spec(module):
        raise SettingError(f"--sasl-mechanism {mechanism} needs {module}: pip install 'streamtfidf[{extra}]'")
    return {
        "sasl_mechanism": mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.sasl_password,
    }


def _tls_context(settings: Settings, options: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.check_hostname = options.get("ssl_check_hostname", True)
    with _blaming("--ssl-cafile cannot be read as PEM certificates"):
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
        else:
            context.load_default_certs()
    if settings.ssl_keyfile and not settings.ssl_certfile:
        raise SettingError("--ssl-keyfile needs --ssl-certfile")
    if settings.ssl_certfile:
        with _blaming("--ssl-certfile, --ssl-keyfile and --ssl-password do not give a certificate and its key"):
            # Even an empty password keeps OpenSSL from asking for one on the terminal.
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile or None, settings.ssl_password)
    if "ssl_crlfile" in options:
        with _blaming("--kafka-option ssl_crlfile cannot be read"):
            context.load_verify_locations(options["ssl_crlfile"])
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if "ssl_ciphers" in options:
        with _blaming("--kafka-option ssl_ciphers names no usable cipher"):
            context.set_ciphers(options["ssl_ciphers"])
    return context


@contextmanager
def _blaming(complaint: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingError(f"{complaint} ({error.strerror or error})") from None
