//! Reads JSON, and refuses an object that has a key twice.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Parses JSON, and fails if an object has a duplicate key.
pub fn read_json(json: &str) -> serde_json::Result<Value> {
    let json = json.trim_start_matches('\u{feff}');
    serde_json::from_str(json).and_then(|NoKeyTwice| serde_json::from_str(json))
}

/// Accepts any JSON without duplicate keys. `Value` would silently keep the last duplicate, which
/// could lose an edge or a gate.
struct NoKeyTwice;

impl<'de> Deserialize<'de> for NoKeyTwice {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),+) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })+
    };
}

impl<'de> Visitor<'de> for NoKeyTwice {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if !keys.insert(key.trim_start_matches("data-").replace('_', "-").to_lowercase()) {
                return Err(de::Error::custom(format!("the key \"{key}\" is given twice")));
            }
        }
        Ok(self)
    }
}
