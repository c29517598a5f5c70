//! Paints a tile on a canvas, with one pixel for each cell.

use super::cells::has_large_cells;
use super::color_map::{ColorMap, Rgba, to_rgba};
use super::non_finite::NonFiniteStyle;
use dump_core::values::Tile;
use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

pub(super) fn paint_tile(
    canvas: &HtmlCanvasElement,
    tile: &Tile,
    color_map: ColorMap,
) -> Result<(), JsValue> {
    let pixels = compute_pixels(tile, color_map);
    canvas.set_width(tile.column_count() as u32);
    canvas.set_height(tile.row_count() as u32);
    let image =
        ImageData::new_with_u8_clamped_array(Clamped(pixels.as_flattened()), canvas.width())?;
    let Some(context) = canvas.get_context("2d")? else { return Ok(()) };
    context.unchecked_into::<CanvasRenderingContext2d>().put_image_data(&image, 0.0, 0.0)
}

fn compute_pixels(tile: &Tile, color_map: ColorMap) -> Vec<Rgba> {
    let get_color = color_map.create_lookup();
    let column_count = tile.column_count();
    // Where cells are too small for symbols, stripes distinguish the kinds without colour.
    let has_stripes = !has_large_cells(tile);
    let compute_pixel = |(cell_index, &value): (usize, &f64)| {
        let Some(style) = NonFiniteStyle::from_cell(tile, cell_index) else {
            return get_color(value);
        };
        if has_stripes && style.is_on_stripe(cell_index / column_count, cell_index % column_count) {
            return to_rgba(darken_color(style.rgb()));
        }
        to_rgba(style.rgb())
    };
    tile.values.iter().enumerate().map(compute_pixel).collect()
}

/// Reduces each channel of `rgb` by a quarter.
fn darken_color(rgb: u32) -> u32 {
    rgb - ((rgb >> 2) & 0x3f3f3f)
}
