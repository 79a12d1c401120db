//! Makes of a picture what a provider takes, and what its model can still read.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use codeauto_llm::Image;
use image::imageops::FilterType;
use image::{DynamicImage, ImageFormat, ImageResult};
use imagesize::ImageType;

use super::{ToolContext, ToolError, ToolOutput};

/// Providers take 5 MB of base64, and 8,000 pixels a side.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8_000;
/// They shrink what is larger than this, after which the text of a long page cannot be read.
const TILE_SIDE: u32 = 2_000;
const MAX_TILES: u32 = 8;
/// A line of text at the edge of one tile is whole in the next.
const OVERLAP: u32 = 40;

/// `None` if it is no picture. That goes by content, because a provider refuses the whole conversation over
/// one false image.
pub(crate) fn as_image(
    bytes: &[u8],
    context: &ToolContext,
) -> Option<Result<ToolOutput, ToolError>> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif if bytes.contains(&0) => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    let size = imagesize::blob_size(bytes).ok()?;
    let text =
        format!("An image ({media_type}, {}x{}, {} bytes)", size.width, size.height, bytes.len());
    if !context.model.facts.sees_images {
        return Some(Err(format!("{text}, which this model cannot see.").into()));
    }
    let fits = bytes.len() <= MAX_BYTES && size.width.max(size.height) <= MAX_SIDE;
    let is_long_page = size.height > 2 * size.width.max(TILE_SIDE as usize);
    let smaller = (!fits || is_long_page).then(|| tiles(bytes));
    Some(match smaller {
        Some(Ok(images)) if images.len() == 1 => {
            Ok(ToolOutput { text: format!("{text}, scaled down."), images })
        }
        Some(Ok(images)) => Ok(ToolOutput {
            text: format!("{text}, in {} parts from top to bottom.", images.len()),
            images,
        }),
        Some(Err(error)) if !fits => {
            Err(format!("{text}, too large to send. Read a smaller copy. ({error})").into())
        }
        _ => Ok(ToolOutput {
            text,
            images: vec![Image::new(media_type, BASE64_STANDARD.encode(bytes))],
        }),
    })
}

fn tiles(bytes: &[u8]) -> ImageResult<Vec<Image>> {
    let mut picture = image::load_from_memory(bytes)?;
    let step = TILE_SIDE - OVERLAP;
    let is_long = picture.height() > 2 * picture.width();
    let max_height = if is_long { MAX_TILES * step } else { TILE_SIDE };
    if picture.width() > TILE_SIDE || picture.height() > max_height {
        picture = picture.resize(TILE_SIDE, max_height, FilterType::Triangle);
    }
    let tops = (0..picture.height().saturating_sub(OVERLAP).max(1)).step_by(step as usize);
    let room = MAX_BYTES / tops.len();
    tops.map(|top| encode(&picture.crop_imm(0, top, picture.width(), TILE_SIDE), room)).collect()
}

/// PNG keeps text sharp, and JPEG makes a photograph small.
fn encode(picture: &DynamicImage, room: usize) -> ImageResult<Image> {
    let mut format = ImageFormat::Png;
    let mut bytes = Vec::new();
    picture.write_to(&mut Cursor::new(&mut bytes), format)?;
    if bytes.len() > room {
        format = ImageFormat::Jpeg;
        bytes.clear();
        picture.to_rgb8().write_to(&mut Cursor::new(&mut bytes), format)?;
    }
    Ok(Image::new(format.to_mime_type(), BASE64_STANDARD.encode(bytes)))
}
