//! The languages of a report. The translations are those of the dashboard.

use dump_api::Message;
use std::collections::HashMap;
use std::sync::LazyLock;

/// By message id.
static CHINESE_TEMPLATES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/messages.zh-CN.json")))
        .expect("each line of frontend/locales/messages is an entry of a JSON object")
});

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum, serde::Deserialize, utoipa::ToSchema)]
pub enum Language {
    #[default]
    #[value(name = "en")]
    #[serde(rename = "en")]
    English,
    #[value(name = "zh-CN", alias = "zh")]
    #[serde(rename = "zh-CN")]
    Chinese,
}

impl Language {
    /// Returns the value of HTML's `lang` attribute.
    pub fn get_tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    pub fn translate(self, message: &Message) -> String {
        match self {
            Self::English => message.to_string(),
            Self::Chinese => message.translate(|id| CHINESE_TEMPLATES.get(id).cloned()),
        }
    }
}
