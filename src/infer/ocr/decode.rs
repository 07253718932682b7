//! Decodes an image that a customer sent. A panic or a failed allocation would end the process,
//! so every size is checked before the pixels are decoded.

use std::io::Cursor;

use anyhow::{Context, Error, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage};

use super::super::{MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS};
use super::picture::Picture;

/// The most that JPEG allows. It also keeps the PNG decoder's buffers for one row small.
const MAX_SIDE_PIXELS: u32 = 65_535;
/// The memory that the PNG decoder may use for metadata. A small file can hold a compressed
/// colour profile that unpacks to gigabytes.
const MAX_METADATA_BYTES: u64 = 32 << 20;
/// The grey that is put behind transparent pixels. Both black and white text show on it.
const BACKGROUND: u16 = 160;

pub fn decode(bytes: &[u8]) -> Result<Picture> {
    ensure!(
        bytes.len() <= MAX_IMAGE_BYTES,
        "the image has {} bytes; the limit is {MAX_IMAGE_BYTES}",
        bytes.len()
    );
    let mut decoder = read_header(bytes)?;
    let (width, height) = decoder.dimensions();
    check_dimensions(width, height)?;

    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let decoded = DynamicImage::from_decoder(decoder).map_err(explain)?;
    // Rotating makes a copy, so it comes after the conversion to three bytes for each pixel.
    let mut image = DynamicImage::ImageRgb8(to_opaque_rgb(decoded));
    image.apply_orientation(orientation);
    Ok(Picture {
        width: image.width() as usize,
        height: image.height() as usize,
        rgb: image.into_rgb8().into_raw(),
    })
}

/// Reads the dimensions and the metadata, but no pixels yet.
fn read_header(bytes: &[u8]) -> Result<impl ImageDecoder> {
    let format = image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, ImageFormat::Png | ImageFormat::Jpeg))
        .context("the image is neither PNG nor JPEG")?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_METADATA_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    reader.into_decoder().map_err(explain)
}

fn check_dimensions(width: u32, height: u32) -> Result<()> {
    let pixels = u64::from(width) * u64::from(height);
    ensure!(pixels > 0, "the image has no pixels");
    ensure!(
        pixels <= MAX_IMAGE_PIXELS,
        "the image has {width} x {height} pixels; the limit is {MAX_IMAGE_PIXELS}"
    );
    ensure!(
        width.max(height) <= MAX_SIDE_PIXELS,
        "the image has {width} x {height} pixels; the limit for one side is {MAX_SIDE_PIXELS}"
    );
    Ok(())
}

fn explain(error: ImageError) -> Error {
    let summary = match error {
        ImageError::Limits(_) => "the image needs too much memory to decode",
        _ => "the image is damaged",
    };
    Error::new(error).context(summary)
}

fn to_opaque_rgb(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let rgba = image.into_rgba8();
    RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [red, green, blue, alpha] = rgba.get_pixel(x, y).0.map(u16::from);
        let blend = |value: u16| ((value * alpha + BACKGROUND * (255 - alpha)) / 255) as u8;
        [blend(red), blend(green), blend(blue)].into()
    })
}

#[cfg(test)]
mod tests {
    use image::ImageEncoder;
    use image::codecs::png::PngEncoder;

    use super::*;

    fn encode(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn refusal(bytes: &[u8]) -> String {
        decode(bytes).err().unwrap().to_string()
    }

    #[test]
    fn too_many_pixels_are_refused_from_the_header_alone() {
        let mut jpeg = encode(&DynamicImage::new_rgb8(40, 20), ImageFormat::Jpeg);
        let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice(&[6000_u16.to_be_bytes(); 2].concat());
        assert_eq!(refusal(&jpeg), "the image has 6000 x 6000 pixels; the limit is 25000000");
    }

    #[test]
    fn one_side_may_not_be_too_long() {
        let png = |width, height| encode(&DynamicImage::new_luma8(width, height), ImageFormat::Png);
        assert_eq!(decode(&png(65_535, 1)).unwrap().width, 65_535);
        assert!(refusal(&png(65_536, 1)).ends_with("the limit for one side is 65535"));
        assert!(refusal(&png(1, 65_536)).ends_with("the limit for one side is 65535"));
    }

    #[test]
    fn the_metadata_limit_does_not_apply_to_pixels() {
        let image = DynamicImage::new_rgba16(2100, 2100);
        assert!(image.as_bytes().len() as u64 > MAX_METADATA_BYTES);
        assert_eq!(decode(&encode(&image, ImageFormat::Png)).unwrap().height, 2100);
    }

    #[test]
    fn a_huge_colour_profile_is_skipped() {
        let mut png = Vec::new();
        let mut encoder = PngEncoder::new(&mut png);
        encoder.set_icc_profile(vec![0; 2 * MAX_METADATA_BYTES as usize]).unwrap();
        DynamicImage::new_rgb8(4, 4).write_with_encoder(encoder).unwrap();
        assert!(read_header(&png).unwrap().icc_profile().unwrap().is_none());
        assert_eq!(decode(&png).unwrap().width, 4);
    }

    #[test]
    fn oversized_foreign_and_damaged_files_are_refused() {
        assert_eq!(
            refusal(&vec![0; MAX_IMAGE_BYTES + 1]),
            "the image has 10485761 bytes; the limit is 10485760"
        );
        assert_eq!(refusal(b"GIF89a"), "the image is neither PNG nor JPEG");
        assert_eq!(refusal(b""), "the image is neither PNG nor JPEG");
        let png = encode(&DynamicImage::new_rgb8(40, 20), ImageFormat::Png);
        assert_eq!(refusal(&png[..45]), "the image is damaged");
    }

    #[test]
    fn random_damage_gives_a_whole_picture_or_an_error() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = RgbImage::from_fn(24, 17, |_, _| [random.u8(..); 3].into());
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            let original = encode(&noise.clone().into(), format);
            let mut refused = 0;
            for _ in 0..1000 {
                let mut bytes = original.clone();
                for _ in 0..random.usize(1..4) {
                    bytes[random.usize(..original.len())] = random.u8(..);
                }
                if random.bool() {
                    bytes.truncate(random.usize(..original.len()));
                }
                match decode(&bytes) {
                    Ok(picture) => {
                        assert_eq!(picture.rgb.len(), 3 * picture.width * picture.height)
                    }
                    Err(_) => refused += 1,
                }
            }
            assert!(refused > 100, "{format:?}: the damage was too slight to test anything");
        }
    }
}
