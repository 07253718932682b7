"""Render the order screenshots that tests/models.rs reads.

Usage: render_orders.py FONT FOLDER
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

PHONE = (1170, 2532)
EXIF_ORIENTATION = 0x0112
TURN_CLOCKWISE = 6

Row = tuple[str, str]

ORDER: list[Row] = [
    ("订单详情", ""),
    ("卖家已发货", ""),
    ("云南小粒咖啡豆", "128.00元"),
    ("收货人", "王小梅"),
    ("收货地址", "杭州市西湖区文三路90号"),
    ("订单编号", "202603180088123456"),
    ("快递单号", "SF1380024455667"),
    ("支付方式", "微信支付"),
    ("申请退款", "确认收货"),
]


def screen(
    font_file: str,
    rows: list[Row],
    size: tuple[int, int] = PHONE,
    text_size: int = 42,
    colours: tuple[str, str] = ("#222222", "#ffffff"),
) -> Image.Image:
    """Draw each label on the left and its value on the right."""
    ink, paper = colours
    font = ImageFont.truetype(font_file, text_size)
    image = Image.new("RGBA", size, paper)
    draw = ImageDraw.Draw(image)
    for index, (label, value) in enumerate(rows):
        top = text_size * (1 + 3 * index)
        draw.text((text_size, top), label, fill=ink, font=font)
        draw.text((size[0] - text_size, top), value, fill=ink, font=font, anchor="ra")
    return image


def main(font_file: str, folder: Path) -> None:
    """Write one picture for each case that OCR must handle."""
    folder.mkdir(parents=True, exist_ok=True)
    light = screen(font_file, ORDER).convert("RGB")
    light.save(folder / "light.png")
    light.resize((585, 1266)).save(folder / "compressed.jpg", quality=60)
    tilted = light.rotate(4, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    tilted.save(folder / "tilted.jpg")

    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = TURN_CLOCKWISE
    light.rotate(90, expand=True).save(folder / "sideways.jpg", exif=exif)

    history = [("订单编号", f"20260318{number:04}") for number in range(60)]
    pictures = {
        "dark": screen(font_file, ORDER, colours=("#d0d0d0", "#111111")),
        "transparent": screen(font_file, ORDER, colours=("#000000", "#00000000")),
        "desktop": screen(font_file, ORDER, size=(1920, 1080), text_size=15),
        "cropped": screen(font_file, [ORDER[5]], size=(360, 54), text_size=18),
        "tall": screen(font_file, history, size=(1170, 7700)),
        "blank": screen(font_file, []),
        "dot": screen(font_file, [], size=(1, 1)),
        "thread": screen(font_file, [], size=(1, 60000)),
        "ribbon": screen(font_file, [], size=(60000, 1)),
        "huge": Image.new("1", (6000, 6000)),
    }
    for name, picture in pictures.items():
        picture.save(folder / f"{name}.png")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
