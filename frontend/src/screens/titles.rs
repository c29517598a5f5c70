//! The name of each screen.

use crate::i18n::t;
use crate::router::Screen;

/// Returns the label of the screen's tab or link.
pub fn format_screen_title(screen: Screen) -> String {
    match screen {
        Screen::Runs => t!("Runs"),
        Screen::Run => t!("Overview"),
        Screen::Iteration => t!("Iteration"),
        Screen::Tensor => t!("Tensor"),
        Screen::Model => t!("Model"),
        Screen::Source => t!("Source"),
        Screen::Diagnosis => t!("Diagnosis"),
        Screen::Compare => t!("Compare"),
        Screen::Verify => t!("Verify"),
        Screen::Trend => t!("Trend"),
        Screen::Config => t!("Config"),
        Screen::NotFound => t!("There is no such page"),
    }
}
