//! Encodes values as little-endian bytes and as npy files.

/// Encodes a version 1 npy file, as NumPy writes it.
pub fn encode_npy(descr: &str, shape: &[u64], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let mut header =
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    while (10 + header.len() + 1) % 64 != 0 {
        header.push(' ');
    }
    let header_length = (header.len() as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &header_length[..], header.as_bytes(), b"\n", data].concat()
}

pub fn encode_f32(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn encode_f16(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|&value| half::f16::from_f32(value).to_le_bytes()).collect()
}
