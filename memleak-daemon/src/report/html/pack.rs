//! Packs JSON for a saved page, without loss. `script/unpack.js` is the other half.
//!
//! Each text is kept once, readable, so that a page can still be searched with `grep`. The rest is
//! JSON of arrays, deflated, in which `"t7"` stands for a text and `"7"` for an array that came
//! earlier, counted in the order that they end. A list begins with null. An object begins with 0,
//! goes on with its values, and ends with the list of their keys.

use std::{fmt, io::Write};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::ZlibEncoder};
use rustc_hash::FxHashMap;
use serde::{
    Serialize,
    de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor},
};

#[derive(Serialize)]
pub struct Packed {
    texts: Vec<String>,
    /// In Base64.
    values: String,
}

pub fn pack(json: &str) -> Result<Packed> {
    let mut packer = Packer::default();
    (&mut packer).deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::default());
    deflated.write_all(packer.out.trim_end_matches(',').as_bytes())?;
    let mut texts = Vec::from_iter(packer.texts);
    texts.sort_unstable_by_key(|&(_, number)| number);
    Ok(Packed {
        texts: texts.into_iter().map(|(text, _)| text).collect(),
        values: BASE64_STANDARD.encode(deflated.finish()?),
    })
}

/// Writes each value to `out`, with a comma, and gives back the shortest way to say it again.
#[derive(Default)]
struct Packer {
    out: String,
    texts: FxHashMap<String, usize>,
    arrays: FxHashMap<String, usize>,
}

impl Packer {
    fn literal(&mut self, value: impl fmt::Display) -> String {
        let token = format!("{value},");
        self.out += &token;
        token
    }

    fn text(&mut self, text: &str) -> String {
        let next = self.texts.len();
        let number = self.texts.get(text).copied().unwrap_or_else(|| {
            self.texts.insert(text.to_owned(), next);
            next
        });
        self.literal(format_args!("\"t{number}\""))
    }

    /// `items` writes what is inside it, and gives back the tokens of that.
    fn array<E>(
        &mut self,
        items: impl FnOnce(&mut Self) -> Result<String, E>,
    ) -> Result<String, E> {
        let start = self.out.len();
        self.out.push('[');
        let tokens = items(self)?;
        let next = self.arrays.len();
        let number = *self.arrays.entry(tokens).or_insert(next);
        let token = format!("\"{number}\",");
        if number == next {
            self.out.pop();
            self.out += "],";
        } else {
            self.out.replace_range(start.., &token);
        }
        Ok(token)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Packer {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<String, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Packer {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<String, E> {
        Ok(self.literal("null"))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<String, E> {
        Ok(self.literal(value))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<String, E> {
        Ok(self.literal(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<String, E> {
        Ok(self.literal(value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<String, E> {
        Ok(self.literal(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<String, E> {
        Ok(self.text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<String, A::Error> {
        self.array(|packer| {
            let mut tokens = packer.literal("null");
            while let Some(token) = list.next_element_seed(&mut *packer)? {
                tokens += &token;
            }
            Ok(tokens)
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<String, A::Error> {
        self.array(|packer| {
            let (mut tokens, mut keys) = (packer.literal(0), Vec::<String>::new());
            while let Some(key) = object.next_key()? {
                keys.push(key);
                tokens += &object.next_value_seed(&mut *packer)?;
            }
            let keys = packer.array(|packer| {
                let start = packer.literal("null");
                Ok(keys.iter().fold(start, |tokens, key| tokens + &packer.text(key)))
            });
            Ok(tokens + &keys?)
        })
    }
}
