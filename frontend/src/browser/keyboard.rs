//! Keyboard navigation.

use web_sys::KeyboardEvent;

/// Returns the row and column delta of an arrow key, and prevents the key's default action.
pub fn consume_arrow_key(event: &KeyboardEvent) -> Option<[i64; 2]> {
    // With Alt or Meta, the arrow keys are the browser's Back and Forward.
    if event.alt_key() || event.meta_key() {
        return None;
    }
    let delta = match event.key().as_str() {
        "ArrowUp" => [-1, 0],
        "ArrowDown" => [1, 0],
        "ArrowLeft" => [0, -1],
        "ArrowRight" => [0, 1],
        _ => return None,
    };
    event.prevent_default();
    Some(delta)
}

/// Returns `index + delta`, clamped to `0..length`.
pub fn offset_index(index: u64, delta: i64, length: u64) -> u64 {
    index.saturating_add_signed(delta).min(length.saturating_sub(1))
}
