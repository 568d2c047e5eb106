"""Read what calamine does not report: number formats, formulas, and OpenDocument's merges."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from xml.etree import ElementTree

from ..header import CellRange
from ..messages import Notes

type CellIndex = tuple[int, int]
"""A row index and a column index, from 0."""
type DigitTemplate = list[str | None]
"""A number format in which None is a digit, and a string is literal text."""

_REFERENCE_PATTERN = re.compile(r"([A-Z]{1,3})\d+")
_FORMULA_RESULT_PATTERN = re.compile(
    rb"<(?:\w+:)?f(?: [^<>]*+)?/?>[^<]*+(?:</(?:\w+:)?f>\s*)?(?:<(?:\w+:)?v>([^<]*))?"
)
_FORMAT_TOKEN_PATTERN = re.compile(r'"([^"]*)"|\\(.)|\[\$-\w+\]|[_*].|(.)')
_XLS_PLACEHOLDER_PATTERN = re.compile(
    rb"\x06\0[\x17-\xff]\0(..)(.\0)..(?:\0{8}|\x03\0{5}\xff\xff)", re.DOTALL
)
"""A FORMULA record: its type, length, row, column, style and result."""
_ODS_CODE_PATTERN = re.compile(r"0\d+|\d+(?:-\d+)+")
_ODS_DETAILS_PATTERN = re.compile(
    rb'rows-spanned=|"float"[^>]*><text:p>(?:0\d|\d+-)|:formula="[^"]*"[^>]*>(?!\s*<text:p)'
)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class SheetDetails:
    """The properties of a sheet's cells that change how their values are read.

    Attributes
    ----------
    digit_templates : dict
        The template of each cell whose number format pads it with zeros.
    uncalculated_formulas : dict
        The text of each formula whose result is not stored.
    merged_ranges : list of CellRange
        The merged cells of an OpenDocument sheet.
    """

    digit_templates: dict[CellIndex, DigitTemplate] = field(default_factory=dict)
    uncalculated_formulas: dict[CellIndex, str] = field(default_factory=dict)
    merged_ranges: list[CellRange] = field(default_factory=list)


@cache
def parse_column_letters(letters: str) -> int:
    """Return the index of a column such as ``"AB"``, from 0."""
    digits = (ord(letter) - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * int(26**power) for power, digit in enumerate(digits)) - 1


def read_xlsx_details(archive: zipfile.ZipFile, sheet_name: str) -> SheetDetails:
    """Return the details of a sheet of an .xlsx or .xlsm file."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    content = archive.read(_find_sheet_path(archive, workbook, sheet_name))
    templates = _read_xlsx_templates(archive)
    details = SheetDetails()
    # XlsxWriter stores 0 for every result, and asks the spreadsheet program to recalculate.
    needs_recalculation = any(
        tag.get("fullCalcOnLoad") in ("1", "true") for tag in workbook.iterfind("{*}calcPr")
    )
    placeholders = {b"", b"0"} if needs_recalculation else {b""}
    # Parsing the XML takes longer than calamine does, so most sheets must avoid it.
    if not templates and placeholders.isdisjoint(_FORMULA_RESULT_PATTERN.findall(content)):
        return details

    zero_formulas: dict[CellIndex, str] = {}
    calculated_columns = set()
    for index, cell in _iterate_xlsx_cells(_remove_plain_cells(content, templates)):
        if template := templates.get(cell.get("s", "0")):
            details.digit_templates[index] = template
        namespace = cell.tag.removesuffix("c")
        formula = cell.findtext(f"{namespace}f")
        if formula is None:
            continue
        result = cell.findtext(f"{namespace}v")
        if result is None or (not result and cell.get("t") != "str"):
            details.uncalculated_formulas[index] = f"={formula}"
        elif result == "0":
            zero_formulas[index] = f"={formula}"
        else:
            calculated_columns.add(index[1])
    if needs_recalculation:
        details.uncalculated_formulas |= {
            index: text
            for index, text in zero_formulas.items()
            if index[1] not in calculated_columns
        }
    return details


def _find_sheet_path(archive: zipfile.ZipFile, workbook: ElementTree.Element, name: str) -> str:
    sheets = {sheet.get("name"): sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet")}
    attributes = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {item.get("Id"): item.get("Target", "") for item in relationships}
    path = "xl/" + targets[attributes["id"]].removeprefix("/").removeprefix("xl/")
    return {member.lower(): member for member in archive.namelist()}[path.lower()]


def _read_xlsx_templates(archive: zipfile.ZipFile) -> dict[str, DigitTemplate]:
    """Return the digit template of each cell style that has one, by the style's index as text."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    templates = {
        number_format.get("numFmtId"): _parse_digit_template(number_format.get("formatCode", ""))
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        str(index): template
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (template := templates.get(style.get("numFmtId")))
    }


def _remove_plain_cells(content: bytes, style_indices: Iterable[str]) -> bytes:
    """Return a sheet's XML without most cells that have no formula and none of `style_indices`.

    That is much faster than parsing them. A cell stays if the next one's index depends on it.
    """
    styles = "|".join(style_indices)
    pattern = rf'<c r=(?![^>]* s="(?:{styles})")[^<>]*+><v>[^<]*+</v></c>(?=<c r=|</row>)'
    return re.sub(pattern.encode(), b"", content)


def _iterate_xlsx_cells(content: bytes) -> Iterator[tuple[CellIndex, ElementTree.Element]]:
    """Yield each cell with its index. One with no reference follows the previous cell."""
    row_index = -1
    for _, row in ElementTree.iterparse(io.BytesIO(content)):
        if not row.tag.endswith("}row"):
            continue
        row_index = int(row.get("r", row_index + 2)) - 1
        if row_index < 0:
            raise ValueError(f"a row has the number {row_index + 1}")
        column_index = -1
        for cell in row.findall(row.tag.removesuffix("row") + "c"):
            reference = _REFERENCE_PATTERN.fullmatch(cell.get("r", ""))
            column_index = parse_column_letters(reference[1]) if reference else column_index + 1
            yield (row_index, column_index), cell
        row.clear()


def read_xls_details(content: bytes, sheet_name: str, notes: Notes) -> SheetDetails:
    """Return the details of a sheet of the .xls file `content`."""
    try:
        return SheetDetails(dict(_iterate_xls_templates(content, sheet_name)))
    except Exception:  # xlrd is stricter than calamine, and its errors have no common class.
        notes.add("Could not read the number formats, so a code shown as 00420 may be read as 420.")
        return SheetDetails()


def find_xls_placeholders(content: bytes) -> dict[int, set[int]]:
    """Return, by column index, the row indices of the formulas whose result is "" or 0.

    xlwt and Apache POI store those for every formula. Neither calamine nor xlrd reports which
    cells are formulas, so this matches their records in every sheet of the .xls file `content`.
    """
    row_indices = defaultdict(set)
    for match in _XLS_PLACEHOLDER_PATTERN.finditer(content):
        row_indices[int.from_bytes(match[2], "little")].add(int.from_bytes(match[1], "little"))
    return row_indices


def _iterate_xls_templates(
    content: bytes, sheet_name: str
) -> Iterator[tuple[CellIndex, DigitTemplate]]:
    import xlrd

    workbook = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    codes = [workbook.format_map[style.format_key].format_str for style in workbook.xf_list]
    templates = [_parse_digit_template(code or "") for code in codes]
    if any(templates):
        for row_index, row in enumerate(workbook.sheet_by_name(sheet_name)):
            for column_index, cell in enumerate(row):
                if template := templates[cell.xf_index]:
                    yield (row_index, column_index), template


def read_ods_details(content: bytes, sheet_name: str) -> SheetDetails:
    """Return the details of a sheet in `content`, the content.xml of an .ods file."""
    details = SheetDetails()
    if not _ODS_DETAILS_PATTERN.search(content):
        return details
    for row_indices, column_indices, cell in _iterate_ods_cells(content, sheet_name):
        top = row_indices.start
        left = column_indices.start
        bottom = top + int(cell.get(f"{_ODS_TABLE}number-rows-spanned", 1)) - 1
        right = left + int(cell.get(f"{_ODS_TABLE}number-columns-spanned", 1)) - 1
        if (top, left) != (bottom, right):
            details.merged_ranges.append(((top, left), (bottom, right)))
        # OpenDocument stores the displayed text, whose digits show the format.
        text = cell.findtext("{*}p")
        if text is None:
            if formula := _get_uncalculated_ods_formula(cell):
                details.uncalculated_formulas[top, left] = formula
        elif cell.get(f"{_ODS_OFFICE}value-type") == "float" and _ODS_CODE_PATTERN.fullmatch(text):
            template = _parse_digit_template(re.sub(r"\d", "0", text))
            details.digit_templates |= dict.fromkeys(product(row_indices, column_indices), template)
    return details


def _get_uncalculated_ods_formula(cell: ElementTree.Element) -> str:
    """Return the formula of a `cell` that shows no text, as Excel writes it, unless it has a value.

    A library that cannot calculate stores no value, or 0.
    """
    formula = cell.get(f"{_ODS_TABLE}formula", "")
    values = {value for name, value in cell.items() if name.endswith("value")}
    if not values <= {"0"}:
        return ""
    return re.sub(r"^\w+:(?==)|\[\.|(?<=:)\.|\]", "", formula).replace(";", ",")


def _iterate_ods_cells(
    content: bytes, sheet_name: str
) -> Iterator[tuple[range, range, ElementTree.Element]]:
    """Yield each cell of a sheet, with the rows and the columns over which it is repeated."""
    is_in_sheet = False
    top = 0
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if (event, element.tag) == ("start", f"{_ODS_TABLE}table"):
            is_in_sheet = element.get(f"{_ODS_TABLE}name") == sheet_name
            top = 0
        if (event, element.tag) != ("end", f"{_ODS_TABLE}table-row"):
            continue
        row_count = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
        left = 0
        for cell in element if is_in_sheet else ():
            column_count = int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
            yield range(top, top + row_count), range(left, left + column_count), cell
            left += column_count
        top += row_count
        element.clear()


def _parse_digit_template(format_code: str) -> DigitTemplate:
    """Return the template of a number format such as ``00000`` or ``000-00-0000``, or else []."""
    template: DigitTemplate = []
    for quoted, escaped, symbol in _FORMAT_TOKEN_PATTERN.findall(format_code.partition(";")[0]):
        if symbol == "0" or (symbol == "#" and None in template):
            template.append(None)
        elif symbol in "-() ":
            template.append(quoted + escaped + symbol)
        else:
            return []
    return template if template.count(None) > 1 else []


def format_digits(number: int, template: DigitTemplate) -> str:
    """Return `number` as a digit template shows it. Surplus digits join the first."""
    digit_count = template.count(None)
    digits = str(number).zfill(digit_count)
    surplus_count = len(digits) - digit_count
    groups = iter([digits[: surplus_count + 1], *digits[surplus_count + 1 :]])
    return "".join(next(groups) if literal is None else literal for literal in template)
