"""Where the approval boxes are in a report's PDF, and what is drawn in and around them."""

import io
from dataclasses import dataclass

from pypdf import PdfReader

WIDTH, HEIGHT = 160, 64  # in points, as the print style sheet draws them

_SLACK = 12  # for a signature placed by hand in a PDF reader


@dataclass(frozen=True)
class Area:
    """A rectangle on a page, which counts from 0."""

    page: int
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, other: "Area") -> bool:
        overhang = max(
            self.left - other.left,
            self.bottom - other.bottom,
            other.right - self.right,
            other.top - self.top,
        )
        return self.page == other.page and overhang <= _SLACK


def free_box(pdf: bytes) -> Area | None:
    """The first approval box with no signature in it."""
    reader = PdfReader(io.BytesIO(pdf))
    drawn = _fields(reader)
    return next((box for box in _boxes(reader) if not any(map(box.holds, drawn))), None)


def strays(pdf: bytes) -> set[Area]:
    """Signatures and other fields that show anywhere but in an approval box."""
    reader = PdfReader(io.BytesIO(pdf))
    boxes = _boxes(reader)
    return {area for area in _fields(reader) if not any(box.holds(area) for box in boxes)}


def _boxes(reader: PdfReader) -> list[Area]:
    boxes = []
    for name, corner in sorted(reader.named_destinations.items()):
        page = reader.get_destination_page_number(corner) if name.startswith("approval-") else None
        if page is not None:
            left, top = float(corner.left or 0), float(corner.top or 0)
            boxes.append(Area(page, left, top - HEIGHT, left + WIDTH, top))
    return boxes


def _fields(reader: PdfReader) -> list[Area]:
    areas = []
    for number, page in enumerate(reader.pages):
        for annotation in (each.get_object() for each in page.annotations or []):
            if annotation.get("/Subtype") != "/Link":
                x1, y1, x2, y2 = map(float, annotation["/Rect"])
                areas.append(Area(number, min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)))
    return [area for area in areas if area.left < area.right and area.bottom < area.top]
