//! A request together with the type of its response.

use super::request::Request;
use dump_core::values::Tile;
use serde::de::DeserializeOwned;
use std::marker::PhantomData;

/// A request whose response the decoder `D` turns into an `R`.
pub struct Endpoint<R, D = JsonDecoder> {
    pub(super) request: Request,
    response_type: PhantomData<fn() -> (R, D)>,
}

impl<R, D> From<Request> for Endpoint<R, D> {
    fn from(request: Request) -> Self {
        Self { request, response_type: PhantomData }
    }
}

pub type TileEndpoint = Endpoint<Tile, TileDecoder>;

pub trait Decoder<R> {
    fn decode(body: &[u8]) -> Option<R>;
}

pub struct JsonDecoder;

impl<R: DeserializeOwned> Decoder<R> for JsonDecoder {
    fn decode(body: &[u8]) -> Option<R> {
        serde_json::from_slice(body).ok()
    }
}

/// Decodes the binary format of heat map tiles.
pub struct TileDecoder;

impl Decoder<Tile> for TileDecoder {
    fn decode(body: &[u8]) -> Option<Tile> {
        Tile::from_bytes(body)
    }
}
