"""The files that people send for the data and document jobs."""

import io
import random
from datetime import datetime, timedelta
from typing import NamedTuple

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Cm
from reportlab.pdfgen.canvas import Canvas

from tests.fakes import samples

SKUS = range(960, 1040)
CLAUSES = {
    "Services": "The Consultant shall provide the services in Schedule A.",
    "Fees": "The Client shall pay $1,200 per day, within 60 days of invoice.",
    "Term": "Either party may terminate on 7 days' notice.",
    "Liability": "The Consultant's liability is unlimited.",
}


class Order(NamedTuple):
    time: datetime
    region: str
    sku: int
    units: int
    price: float
    percent_off: int
    status: str

    @property
    def revenue(self):
        return self.units * self.price * (1 - self.percent_off / 100)


def orders():
    """Two years of them. Some have a product that the catalogue lacks."""
    pick = random.Random(4)
    return [
        Order(
            datetime.fromisoformat("2025-01-01") + timedelta(days=729 * pick.random() ** 0.85),
            pick.choice(["North", "South", "East", "West", "north ", ""]),
            pick.choice(SKUS) if number % 499 else 9999,
            pick.choice([1, 1, 2, 3, 5]),
            round(pick.uniform(8, 1200), 2),
            pick.choice([0, 0, 5, 10]),
            pick.choice(["Paid"] * 12 + ["Refunded", "Cancelled"]),
        )
        for number in range(5000)
    ]


def sales_export():
    rows = [["Order Date", "Region", "SKU", "Qty", "Unit Price", "Discount", "Status"]]
    for order in orders():
        time = order.time.strftime("%m/%d/%Y %H:%M")
        discount = f"{order.percent_off}%" if order.percent_off else ""
        price = f"${order.price:,.2f}"
        rows.append([time, order.region, f"{order.sku:05}", order.units, price, discount, order.status])
    return samples.csv(rows)


def products():
    categories = ["Furniture", "Lighting", "Textiles", "Storage"]
    rows = [[sku, f"Item {sku}", categories[sku % 4]] for sku in SKUS]
    return samples.xlsx(Products=[["SKU", "Name", "Category"], *rows])


def contract():
    document = docx.Document()
    document.styles["Normal"].font.name = "Garamond"
    header = document.sections[0].header.paragraphs[0]
    header.add_run().add_picture(io.BytesIO(samples.image(size=(200, 60), color="navy")), width=Cm(3))
    header.add_run(" Acme Ltd - Confidential")
    document.sections[0].footer.paragraphs[0].text = "Acme Ltd, company no. 0123456"
    document.add_heading("CONSULTING SERVICES AGREEMENT", 0).alignment = WD_ALIGN_PARAGRAPH.CENTER
    document.add_paragraph("This Agreement is made with ").add_run("Mel Rivera").bold = True
    for number, (heading, text) in enumerate(CLAUSES.items(), 1):
        document.add_heading(f"{number}. {heading}", 1)
        document.add_paragraph(f"{number}.1\t{text}").paragraph_format.left_indent = Cm(1.5)
    table = document.add_table(rows=1, cols=2, style="Light Grid Accent 1")
    table.cell(0, 0).text = "Audit"
    table.cell(0, 1).text = "$6,000"
    document.save(file := io.BytesIO())
    return file.getvalue()


def permit():
    page = Canvas(file := io.BytesIO())
    for height, label in [(740, "Full name:"), (700, "Vehicle registration:"), (660, "I am a resident")]:
        page.drawString(50, height, label)
    page.acroForm.textfield(name="name", x=220, y=734, width=200, height=20)
    page.acroForm.textfield(name="plate", x=220, y=694, width=200, height=20)
    page.acroForm.checkbox(name="resident", x=220, y=654)
    page.showPage()
    page.save()
    return file.getvalue()
