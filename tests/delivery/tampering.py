"""Ways in which a signed PDF can come to differ from what was signed."""

import io

from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pypdf import PdfWriter


def _updated(pdf, edit):
    """An incremental update, which leaves every signed byte in place."""
    writer, result = IncrementalPdfFileWriter(io.BytesIO(pdf)), io.BytesIO()
    edit(writer)
    writer.write(result)
    return result.getvalue()


def edit_page(pdf):
    cover = generic.StreamObject(stream_data=b"1 g 0 600 600 200 re f")
    return _updated(pdf, lambda writer: writer.add_stream_to_page(0, writer.add_object(cover)))


def swap_record(pdf):
    def edit(writer):
        reference = writer.root["/Names"]["/EmbeddedFiles"]["/Names"][1]["/EF"].raw_get("/F")
        record = reference.get_object().data
        forged = record.replace(b'"title": "', b'"title": "Better ', 1)
        assert forged != record
        writer.objects[0, reference.idnum] = generic.StreamObject(stream_data=forged)

    return _updated(pdf, edit)


def add_unused_object(pdf):
    return _updated(pdf, lambda writer: writer.add_object(generic.StreamObject(stream_data=b"x")))


def append_bytes(pdf):
    return pdf + b"% approved\n"


def change_a_byte(pdf):
    return pdf.replace(b"%PDF-1.7", b"%PDF-1.6", 1)


def save_again(pdf):
    result = io.BytesIO()
    PdfWriter(clone_from=io.BytesIO(pdf)).write(result)
    return result.getvalue()


def remove_signatures(pdf):
    def edit(writer):
        del writer.root["/AcroForm"]
        writer.update_root()

    return _updated(pdf, edit)


def cut_short(pdf):
    return pdf[:-100]


WAYS = (
    edit_page,
    swap_record,
    add_unused_object,
    append_bytes,
    change_a_byte,
    save_again,
    remove_signatures,
    cut_short,
)
