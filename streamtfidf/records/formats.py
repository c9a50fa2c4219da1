"""Which format a file has, by `--format`, its first bytes or its name."""

import re

from streamtfidf.errors import BadRecord

FORMAT_OF_SUFFIX = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}
FORMAT_OF_SUFFIX |= {".xlsx": "excel", ".xlsm": "excel", ".parquet": "parquet", ".eml": "eml", ".mbox": "mbox"}
FORMAT_OF_SUFFIX |= {".rss": "rss", ".atom": "rss"}
TEXT_SUFFIXES = (".txt", ".text", ".md", ".log")
DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
HEAD_BYTES = 4096

MAIL_HEADER = rb"[\w-]+:[^\n]*+\n(?:[ \t][^\n]*+\n)*+"
MAIL = rb"(?=(?:%s)*?From:)(?=(?:%s)*?Subject:)(?:%s){3}" % ((MAIL_HEADER,) * 3)
XML_START = rb"(?:\xef\xbb\xbf)?\s*+"
SIGNATURES = {
    rb"PAR1\x15": "parquet",
    rb"From \S[^\n]* \d\d:\d\d[^\n]*\n[\w-]+:": "mbox",
    XML_START + rb"(?=<)(?!<!doctype html|<html).*?<(?:rss|feed|rdf:RDF)[\s>]": "rss",
}

CONVERT = "convert it to CSV, JSON Lines or text"
BINARY = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as .xlsx or CSV, with no password",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument or EPUB file; save it as .xlsx, CSV or text",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "an archive; unpack it",
    rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|\x04\x22\x4d\x18": "compressed, but not with gzip; unpack it into a pipe",
    rb"%PDF-": f"a PDF file; {CONVERT}",
    rb"\{\\rtf": f"an RTF file; {CONVERT}",
    rb"Obj\x01": f"an Avro file; {CONVERT}",
    rb"ARROW1\0|ORC\n|\x89HDF|\x93NUMPY|\x80[\x04\x05]\x95": f"an Arrow, ORC, HDF, numpy or pickle file; {CONVERT}",
    rb"SQLite format 3\0": "an SQLite database; export a table as CSV",
    rb"!BDN": "an Outlook data file; export it as mbox",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image",
}
MARKUP = {
    XML_START + rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|meta|table)": f"HTML; {CONVERT}",
    XML_START + rb"<[?!a-z]": f"XML, but not an RSS or Atom feed; {CONVERT}",
}
OTHER_SUFFIXES = {".docx": "a Word file", ".pptx": "a PowerPoint file", ".xlsb": "a binary Excel file"}


def format_of(head: bytes, suffix: str, given: str) -> str:
    """Return a value of `--format`, which is "auto" for text whose layout is still open.

    Raises BadRecord, which names the kind, for a binary file that is not read.
    """
    head = head[:HEAD_BYTES]
    if head.startswith(b"PK\x03\x04") and (suffix in (".xlsx", ".xlsm") or given == "excel"):
        return "excel"
    if head.startswith(b"PK\x03\x04") and suffix in OTHER_SUFFIXES:
        raise BadRecord("undecodable", f"it is {OTHER_SUFFIXES[suffix]}; {CONVERT}")
    if head.startswith(b"PK\x03\x04") and re.search(rb"xl/(?:workbook|_rels|worksheets|theme|drawings)", head):
        return "excel"
    _refuse(BINARY, head)
    if given != "auto":
        return given
    for signature, format in SIGNATURES.items():
        if re.match(signature, head, re.DOTALL | re.IGNORECASE):
            return format
    if suffix not in (*FORMAT_OF_SUFFIX, *TEXT_SUFFIXES) and re.match(MAIL, head, re.IGNORECASE):
        return "eml"
    format = FORMAT_OF_SUFFIX.get(suffix, "auto")
    return "auto" if format == "excel" else format  # Some tools give a table in text a workbook's name.


def refuse_markup(head: bytes) -> None:
    """Raise BadRecord if the text is HTML or XML."""
    _refuse(MARKUP, head[:HEAD_BYTES], re.IGNORECASE)


def _refuse(kinds: dict[bytes, str], head: bytes, flags: int = 0) -> None:
    for signature, kind in kinds.items():
        if re.match(signature, head, re.DOTALL | flags):
            raise BadRecord("undecodable", f"it is {kind}")
